variable "on" { default = true }
variable "off" { default = false }
variable "sites" { default = ["oslo", "lima", "say \"$${hi}\"", "{\"a\": 1}"] }
variable "ports" { default = [8443, 80] }
variable "entries" { default = { www = 1, api = 2 } }
variable "jobs" { default = [{ name = "sweep", paths = ["/tmp"] }, { name = "backup", retries = 3 }] }
variable "maybe" { default = null }
variable "spares" { default = ["y", "x"] }
variable "tenants" { default = ["teal", "amber"] }

variable "zones" {
  type    = set(string)
  default = ["b", "a"]
}

locals {
  users = [{ name = "wren", password = sensitive("hunter2") }, { name = "finch", password = sensitive("hunter2") }]
}

resource "terraform_data" "site" {
  count            = length(var.sites)
  input            = [var.sites[count.index], "second"]
  triggers_replace = count.index
}

resource "terraform_data" "record" {
  count = var.on ? length(terraform_data.site) : 0 # in step
  input = terraform_data.site.*.id[count.index]

  lifecycle {
    replace_triggered_by = [terraform_data.site[count.index], terraform_data.port]
  }
}

resource "terraform_data" "port" {
  count      = length(var.ports)
  input      = [var.ports[count.index], count.index]
  depends_on = [terraform_data.site[1]]
}

import {
  for_each = var.jobs
  to       = terraform_data.job[each.key]
  id       = each.value.name
}

resource "terraform_data" "entry" {
  count = var.on ? length(var.entries) : 0
  input = [keys(var.entries)[count.index], values(var.entries)[count.index], count.index]
}

resource "terraform_data" "zone" {
  count = length(var.zones)
  input = [tolist(var.zones)[count.index], count.index]
}

resource "terraform_data" "job" {
  count = var.on ? length(var.jobs) : 0
  input = [var.jobs[count.index], count.index]
}

resource "terraform_data" "maybe" {
  count = var.maybe == null ? 0 : length(var.maybe)
  input = var.maybe[count.index].name
}

resource "terraform_data" "later" {
  count = var.off ? length(var.spares) : 0
  input = var.spares[count.index]
}

resource "terraform_data" "user" {
  count            = var.on ? length(local.users) : 0
  input            = [local.users[count.index].name, count.index]
  triggers_replace = local.users[count.index].password
}

module "tenant" {
  source = "./tenant"
  count  = length(var.tenants)
  disks  = ["log", var.tenants[count.index]]
}

output "all" {
  value = [
    terraform_data.site.*.input[1],
    terraform_data.site[*].input[1],
    try(terraform_data.site[0].id, null),
    try(terraform_data.site[9].id, null),
    [for i, site in terraform_data.site : "${i}${site.id}"],
    terraform_data.site[*],
    element(terraform_data.port[*].id, 3),
    terraform_data.entry[*].id,
    terraform_data.zone[1].id,
    terraform_data.job[1].id,
    terraform_data.maybe[*].id,
    terraform_data.later,
    terraform_data.user[*].id,
    module.tenant,
  ]
}
