## JSON that keeps 64-bit integers whole. The engine's own reads every number as a float, and
## writes invalid JSON for some characters and for infinities.

const Platform = preload("platform.gd")

const DIGITS = 15

# A number passes through the engine's parser as {_marker: "digits"}. Random, so none is forged.
var _marker = random_id()


func random_id():
	return Crypto.new().generate_random_bytes(16).hex_encode()


## Null if the text is not JSON.
func decode(text):
	return _revive(decode_verbatim(text))


## Leaves numbers in a form that `encode` writes back digit for digit.
func decode_verbatim(text):
	# With the escaped quotes respelled, every other piece lies outside all strings.
	var pieces = text.replace("\\\\", "\\u005c").replace('\\"', "\\u0022").split('"')
	for index in range(0, pieces.size(), 2):
		if pieces[index].length() > 1:
			pieces[index] = _mark_numbers(pieces[index])
	return Platform.from_json(Platform.join(pieces, '"'))


func encode(value):
	if value is Vector2:
		return encode({"x": value.x, "y": value.y})
	if value is Vector3:
		return encode({"x": value.x, "y": value.y, "z": value.z})
	if value is Dictionary:
		return value[_marker] if value.has(_marker) else _encode_members(value)
	if typeof(value) >= TYPE_ARRAY:
		var items = []
		for item in value:
			items.append(encode(item))
		return "[" + Platform.join(items, ",") + "]"
	return _encode_scalar(value)


func _encode_members(members):
	var pairs = []
	for key in members:
		pairs.append(_quote(str(key)) + ":" + encode(members[key]))
	return "{" + Platform.join(pairs, ",") + "}"


func _encode_scalar(value):
	if value is bool:
		return "true" if value else "false"
	if value is int:
		return str(value)
	if value is float:
		return "null" if is_nan(value) or is_inf(value) else _encode_real(value)
	return "null" if typeof(value) == TYPE_NIL else _quote(str(value))


func _encode_real(number):
	var exponent = 0 if number == 0.0 else int(floor(log(abs(number)) / log(10.0)))
	if exponent < -1 or exponent >= DIGITS - 1:
		return _fixed(number / pow(10.0, exponent), DIGITS - 1) + "e" + str(exponent)
	return _fixed(number, DIGITS - 1 - exponent)


func _fixed(number, places):
	return (("%." + str(places) + "f") % number).rstrip("0").rstrip(".")


func _quote(text):
	var escaped = text.replace("\\", "\\\\").replace('"', '\\"')
	if escaped.strip_escapes() != escaped:
		for code in range(1, 32):
			escaped = escaped.replace(char(code), "\\u%04x" % code)
	return '"' + escaped + '"'


func _mark_numbers(outside_strings):
	var items = outside_strings.split(",")
	for index in range(items.size()):
		var scalar = items[index].lstrip(":[ \t\r\n").rstrip("]} \t\r\n")
		if scalar != "" and scalar[0] in "-0123456789":
			items[index] = items[index].replace(scalar, '{"%s":"%s"}' % [_marker, scalar])
	return Platform.join(items, ",")


func _revive(value):
	if value is Dictionary:
		if value.has(_marker):
			return _to_number(value[_marker])
		for key in value.keys():
			value[key] = _revive(value[key])
	elif value is Array:
		for index in range(value.size()):
			value[index] = _revive(value[index])
	return value


func _to_number(text):
	# String.to_float and String.to_int hold only 32 bits in Godot 3.
	var real = Platform.from_json(text)
	if "." in text or "e" in text or "E" in text or real == null or abs(real) > pow(2.0, 63.0):
		return real
	var direction = -1 if text.begins_with("-") else 1
	var number = 0
	for digit in text.trim_prefix("-"):
		number = number * 10 + direction * digit.to_int()
	return number
