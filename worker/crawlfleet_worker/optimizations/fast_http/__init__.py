"""`FLEET_HTTP=fast`: a download handler on libcurl."""
