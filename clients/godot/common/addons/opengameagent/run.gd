extends "request.gd"
## A character's run. Its reply also has `text`, and is not `ok` if the run failed.

## The message being spoken, whole so far.
signal text_changed(text)
## Every agent frame.
signal event_received(event)

var _spoken = ""


func _on_frame(frame_name, text):
	if frame_name == "agent":
		_on_event(_agent.json.decode(text))
	elif frame_name == "result":
		_on_answer(_agent.json.decode(text))


func _on_event(event):
	emit_signal("event_received", event)
	if event["kind"] == "MessageStarted":
		_spoken = ""
	elif event["modelEvent"] != null and event["modelEvent"]["kind"] == "TextDelta":
		_spoken += event["modelEvent"]["delta"]
		emit_signal("text_changed", _spoken)


func _on_answer(result):
	var run = result["agent"] if result["agent"] != null else {"error": null, "newMessages": []}
	var error = result["error"] if result["error"] != null else run["error"]
	var code = result["errorCode"] if result["errorCode"] != null else "run_failed"
	var outcome = {"ok": true} if error == null else _failure(code, error)
	outcome["data"] = result
	outcome["text"] = _last_words(run["newMessages"])
	if outcome.ok:
		_finish(outcome)
	else:
		_fail(outcome)


func _last_words(messages):
	var parts = []
	for message in messages:
		if message["role"] == "Assistant":
			parts = message["content"]
	var text = ""
	for part in parts:
		if part["kind"] == "text":
			text += part["text"]
	return text
