package redact

import (
	"encoding/json"
	"testing"
)

func TestTextDropsScannedValues(t *testing.T) {
	const start = `loading: sql: Scan error on column index 2, name "pin": `
	for reason, want := range map[string]string{
		`converting driver.Value type string ("a\": \"b") to a int: invalid syntax`: "the value does not fit its Go type",
		"a Scanner's own error about\nhunter2":                                      "the value does not fit its Go type",
		"converting NULL to int is unsupported":                                     "converting NULL to int is unsupported",
	} {
		if got := Text(start + reason); got != start+want {
			t.Errorf("got %s", got)
		}
		line, _ := json.Marshal(map[string]string{"error": start + reason, "next": "kept"})
		var got map[string]string
		if err := json.Unmarshal([]byte(Text(string(line))), &got); err != nil || got["error"] != start+want || got["next"] != "kept" {
			t.Errorf("got %v, %v", got, err)
		}
	}
}
