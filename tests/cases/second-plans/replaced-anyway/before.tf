locals {
  members = ["ann", "bob"]
}

resource "terraform_data" "u" {
  count            = length(local.members)
  input            = local.members[count.index]
  triggers_replace = "v1"
}
