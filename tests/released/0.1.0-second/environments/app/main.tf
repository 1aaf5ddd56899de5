variable "disks" { type = list(string) }
variable "size" { type = number }

resource "terraform_data" "disk" {
  for_each = toset(var.disks)
  input    = { name = each.key, size = var.size }
}
