## One POST, moved along by `poll` without waiting for the network.

const Platform = preload("platform.gd")

const CONNECTING = [HTTPClient.STATUS_RESOLVING, HTTPClient.STATUS_CONNECTING]
# An idle stream carries a comment every 15 seconds.
const LONGEST_SILENCE = 45.0
const CHUNKS_PER_FRAME = 64
const NEWLINE = 10

var is_bad_url = false
var is_closed = false
## 0 until the answer begins.
var status = 0
var retry_after = 0

var _http = HTTPClient.new()
var _path
var _headers = ["Content-Type: application/json"]
var _body
var _bytes = Platform.no_bytes()
var _heard_at = Platform.seconds()


func open(url, token, body):
	is_bad_url = not (url.begins_with("http://") or url.begins_with("https://"))
	if is_bad_url:
		return
	var parts = url.split("/", true, 3)
	var address = parts[2].split(":")
	_path = "/" + parts[3]
	_body = body
	if token:
		_headers.append("Authorization: Bearer " + token.strip_edges())
	_http.read_chunk_size = 65536
	var port = address[1].to_int() if address.size() > 1 else -1
	_http.connect_to_host(parts[0] + "//" + address[0], port)


func poll():
	_http.poll()
	var state = _http.get_status()
	if state == HTTPClient.STATUS_CONNECTED and _body != null:
		_http.request(HTTPClient.METHOD_POST, _path, _headers, _body)
		_body = null
	elif not (state in CONNECTING or state == HTTPClient.STATUS_REQUESTING):
		_read()
	if Platform.seconds() - _heard_at > LONGEST_SILENCE:
		close()


## What has arrived, once it ends with a whole line: a chunk may end in half a character.
func take_lines():
	var is_whole = _bytes.size() > 0 and _bytes[_bytes.size() - 1] == NEWLINE
	return take_text().split("\n", false) if is_whole else []


func take_text():
	var text = _bytes.get_string_from_utf8()
	_bytes = Platform.no_bytes()
	return text


func close():
	is_closed = true
	_http.close()


func _read():
	if status == 0 and _http.has_response():
		status = _http.get_response_code()
		for header in _http.get_response_headers():
			if header.to_lower().begins_with("retry-after:"):
				retry_after = header.split(":")[1].strip_edges().to_int()
	for _chunk_number in range(CHUNKS_PER_FRAME):
		if _http.get_status() != HTTPClient.STATUS_BODY:
			close()
			return
		var chunk = _http.read_response_body_chunk()
		if chunk.size() == 0:
			return
		_bytes.append_array(chunk)
		_heard_at = Platform.seconds()
