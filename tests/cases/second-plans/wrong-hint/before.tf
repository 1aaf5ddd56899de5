locals {
  members = ["ann", "bob"]
}

resource "terraform_data" "k" {
  count = length(local.members)
}

output "ids" {
  value = zipmap(local.members, terraform_data.k[*].id)
}
