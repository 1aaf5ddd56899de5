locals {
  members = [{ name = "ann", v = 10 }, { name = "bob", v = 20 }]
}

resource "terraform_data" "d" {
  count = length(local.members)
  input = { size = local.members[count.index].v }
}

output "ids" {
  value = { first = terraform_data.d[0].id, second = terraform_data.d[1].id }
}
