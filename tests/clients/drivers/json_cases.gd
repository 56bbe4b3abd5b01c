extends SceneTree


func _init():
	var json = preload("res://addons/opengameagent/exact_json.gd").new()
	var written = json.encode(
		{
			"reals": [0.0, 100.0, 1234.1, 1e-7, -0.05, 1e14, INF, NAN],
			"integers": [9223372036854775807, -9223372036854775807 - 1, 9007199254740993],
			"engine": [Vector2(1.5, 2), PoolStringArray(["a"])],
			"text": '"12, 3" \\ ' + char(1) + char(11) + "\n🐉\\",
			7: {},
		}
	)
	print(written)
	print(json.encode(json.decode(written)))
	quit()
