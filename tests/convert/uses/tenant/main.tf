variable "disks" {
  type = list(string)
}

resource "terraform_data" "disk" {
  count = length(var.disks)
  input = var.disks[count.index]
}

resource "terraform_data" "bill" {}

output "disks" {
  value = terraform_data.disk[*].id
}
