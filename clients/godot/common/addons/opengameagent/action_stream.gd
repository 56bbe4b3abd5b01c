extends "request.gd"
## The session's open actions, on a connection that is opened again whenever it is lost.

## Frames that nobody has taken yet.
var arrived = []


func _on_frame(frame_name, text):
	if frame_name == "action":
		arrived.append(text)
		_failures = 0
