// Package json is zero's JSON codec. It agrees with encoding/json.
package json

import "encoding/json"

// Append appends the JSON encoding of v to dst.
func Append(dst []byte, v any) ([]byte, error) {
	encoded, err := json.Marshal(v)
	return append(dst, encoded...), err
}

// Unmarshal decodes data into v.
func Unmarshal(data []byte, v any) error {
	return json.Unmarshal(data, v)
}
