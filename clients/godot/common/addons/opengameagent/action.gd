## What a character asks the game to do. Answer with `commit`, `reject` or `fail`, now or later.

const Request = preload("request.gd")

const ECHOED = ["timelineId", "tick", "calendar", "generationId", "expectedRevision"]
const DETAILS_REFUSED = "The game gave this status, but its details could not be delivered."

var operation_id
var actor_id
## The tool's name.
var name
var arguments
## The whole action, as the HTTP API describes it.
var data
var is_with_game = false
var is_settled = false

var _agent
var _log
var _verbatim
var _request = null
var _outcome = null
var _is_bare = false


func receive(agent, text):
	_agent = agent
	_log = agent.operation_log
	_verbatim = agent.json.decode_verbatim(text)
	data = agent.json.decode(text)
	operation_id = data["operationId"]
	actor_id = data["actorId"]
	name = data["action"]
	arguments = data["arguments"]
	return self


## The world changed. `extra` may hold `stateRevision`, `context` and `tools`.
func commit(result = {}, extra = {}):
	var outcome = {"status": "committed", "result": result}
	for key in extra:
		outcome[key] = extra[key]
	_answer(outcome)


## The game's rules forbid it, and nothing changed.
func reject(code, message = null):
	_answer({"status": "rejected", "code": code, "message": message})


func fail(code, message = null):
	_answer({"status": "failed", "code": code, "message": message})


## Takes the next step: reconcile, then ask the game, then send the receipt.
func poll():
	if is_with_game or is_settled:
		return
	if _request == null:
		_request = _reconcile() if _outcome == null else _send_receipt()
	_request.poll()
	var reply = _request.reply
	if reply == null:
		return
	_request = null
	if not reply.ok:
		_agent.emit_signal("serving_failed", reply)
		# Left open, the action would hold its conflict key for ever.
		if _outcome != null and not _is_bare and reply.status in [400, 409, 413]:
			_is_bare = true
			return
	is_settled = not reply.ok or _outcome != null or reply.data["status"] != "dispatched"
	if not is_settled:
		_outcome = _log.find(operation_id)
		if _outcome == null:
			_ask_game()


func _ask_game():
	# Recorded first, so that a game which dies in the handler does not act again.
	var doubt = "The game stopped during this action. It may or may not have happened."
	_record({"status": "failed", "code": "interrupted", "message": doubt})
	is_with_game = true
	_agent.emit_signal("action_requested", self)


func _answer(outcome):
	if not is_with_game:
		push_error("The action %s was answered already." % name)
		return
	_record(outcome)
	is_with_game = false


func _record(outcome):
	_outcome = _agent.json.encode(outcome)
	_log.record(operation_id, _outcome)


func _reconcile():
	return _post("/v1/actions/reconcile", {})


func _send_receipt():
	var receipt = _agent.json.decode_verbatim(_outcome)
	if _is_bare:
		receipt = {"status": receipt.status, "code": "details_refused", "message": DETAILS_REFUSED}
	if receipt.status == "committed" and receipt.get("stateRevision") == null:
		receipt["stateRevision"] = _verbatim["expectedRevision"]
	for field in ECHOED:
		receipt[field] = _verbatim[field]
	return _post("/v1/actions/receipt", receipt)


func _post(path, body):
	for field in ["sessionId", "actorId", "operationId"]:
		body[field] = data[field]
	return Request.new().start(_agent, path, body, Request.FOR_EVER)
