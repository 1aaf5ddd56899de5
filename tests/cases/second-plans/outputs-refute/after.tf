locals {
  members = [{ name = "ann", v = 20 }, { name = "bob", v = 10 }]
}

resource "terraform_data" "d" {
  for_each = { for m in local.members : m.name => m }
  input    = { size = each.value.v }
}

output "ids" {
  value = { first = terraform_data.d["ann"].id, second = terraform_data.d["bob"].id }
}
