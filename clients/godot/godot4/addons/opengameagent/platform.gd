extends Node
## All that differs between engine versions, for Godot 4. GameAgent extends it.

@export var url = "http://127.0.0.1:5157"
@export var session_id = "save-1"
## How often a request that is safe to repeat is tried again.
@export var retries = 8


func _init():
	process_mode = Node.PROCESS_MODE_ALWAYS


static func seconds():
	return Time.get_ticks_msec() / 1000.0


static func no_bytes():
	return PackedByteArray()


static func join(parts, separator):
	return separator.join(PackedStringArray(parts))


## Null if the text is not JSON.
static func from_json(text):
	var parser = JSON.new()
	return parser.data if parser.parse(text) == OK else null
