## An operation log for a world that lives in memory. Save `entries` with the world.

var entries = {}


## The text last recorded for this operation, or null.
func find(operation_id):
	return entries.get(operation_id)


func record(operation_id, outcome):
	entries[operation_id] = outcome
