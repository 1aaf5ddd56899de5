disks = ["logs", "data"]
