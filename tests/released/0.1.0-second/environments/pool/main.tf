resource "terraform_data" "member" {
  for_each         = toset(["web-2", "web-1"])
  triggers_replace = each.key
}
