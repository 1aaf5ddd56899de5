variable "zones" {
  type = set(string)
}

data "a" "entry" {
  count = length(keys(var.map))
  all   = [keys(var.map)[count.index], element(values(var.map), count.index), var.map[keys(var.map)[count.index]], count.index]
}

resource "a" "zone" {
  count = length(var.zones)
  all   = [tolist(var.zones)[count.index], count.index]
}

resource "a" "sorted" {
  count = length(var.users)
  name  = sort(var.users)[count.index]
}

resource "a" "joined" {
  count = length(concat(a.zone[*].name, ["x"]))
  name  = concat(a.zone[*].name, ["x"])[count.index]
}

output "all" {
  value = [data.a.entry[*].id, data.a.entry[0].id, a.zone[0].id]
}
