extends Node
## All that differs between engine versions, for Godot 3. GameAgent extends it.

export var url = "http://127.0.0.1:5157"
export var session_id = "save-1"
## How often a request that is safe to repeat is tried again.
export var retries = 8


func _init():
	pause_mode = Node.PAUSE_MODE_PROCESS


static func seconds():
	return OS.get_ticks_msec() / 1000.0


static func no_bytes():
	return PoolByteArray()


static func join(parts, separator):
	return PoolStringArray(parts).join(separator)


## Null if the text is not JSON.
static func from_json(text):
	return parse_json(text) if validate_json(text) == "" else null
