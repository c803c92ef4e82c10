"""Where the guest keeps its files, and its names and addresses. The scripts in guest/ have them too."""

from crawlfleet_cli.programs import CACHE

HOME = CACHE / "realnode"
WORK = HOME / "work"  # The one folder that QEMU can write to.
DISK = WORK / "root.ext4"
CONSOLE = WORK / "console.log"

NAME = "guest"  # Of the node and of its storage class.
NETWORK = "10.246.0.0/24"
ADDRESS = "10.246.0.15"
FIREWALL_PORT = 9000  # The guest gives `nft` what it is sent here.
