// Package query reads a query string as browsers do, by the URL standard's
// rules for application/x-www-form-urlencoded. net/url silently drops a pair
// that holds a semicolon or a stray percent sign, and every pair of a long query.
package query

import (
	"encoding/hex"
	"iter"
	"strings"
)

// Pairs yields each name with its value, decoded.
func Pairs(text string) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for pair := range strings.SplitSeq(text, "&") {
			if name, value, _ := strings.Cut(pair, "="); pair != "" && !yield(unescape(name), unescape(value)) {
				return
			}
		}
	}
}

// unescape keeps a percent sign that begins no escape.
func unescape(text string) string {
	if !strings.ContainsAny(text, "%+") {
		return text
	}
	decoded := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		b := [1]byte{text[i]}
		if b[0] == '+' {
			b[0] = ' '
		} else if b[0] == '%' && i+2 < len(text) {
			if _, err := hex.Decode(b[:], []byte(text[i+1:i+3])); err == nil {
				i += 2
			}
		}
		decoded = append(decoded, b[0])
	}
	return string(decoded)
}
