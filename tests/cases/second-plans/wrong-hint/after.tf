locals {
  members = ["ann", "bob"]
}

resource "terraform_data" "k" {
  for_each = toset(local.members)
}

output "ids" {
  value = { for k, d in terraform_data.k : k => d.id }
}
