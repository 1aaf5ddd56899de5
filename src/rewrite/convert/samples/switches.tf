variable "typed" {
  type = list(object({ name = string }))
}

variable "jobs" {
  nullable = false
}

locals {
  typed = "taken"
  many  = var.off ? 0 : length(var.typed)
}

/* Its comment

stays with it. */
resource "a" "typed" {
  count = local.many
  name  = var.typed.*.name[count.index]
  rank  = count.index
}

resource "a" "mixed" {
  count = (
    var.on # why
    ? length(var.jobs) # what
    : 0
  )
  name = lookup(var.jobs[count.index], "name")
}

module "nullable" {
  count = "${var.on ? (var.maybe != null ? length(var.maybe) : 0) : 0}"
  name  = element(var.maybe[*].name, count.index)
}

output "all" {
  value = [a.typed[0].id, a.mixed[*].id, module.nullable[*].url]
}
