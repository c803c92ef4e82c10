"""A real kubelet and containerd, in a guest that QEMU emulates, as a second node of the local cluster."""
