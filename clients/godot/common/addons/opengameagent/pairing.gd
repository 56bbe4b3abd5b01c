extends "request.gd"
## Gives the agent its new credential before anyone hears that the request has finished.


func _on_answer(data):
	_agent.credential = data["credential"]
	_finish({"ok": true, "data": data})
