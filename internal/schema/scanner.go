package schema

import (
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-json/jsontext"
)

// A scanner splits JSON into its values. A library's tokens cost several times
// what a whole decoding does. At malformed JSON it sets malformed and goes to the end.
type scanner struct {
	text      string
	at        int
	malformed bool
}

func (s *scanner) fail() { s.malformed, s.at = true, len(s.text) }

// peek returns the first byte of the next token, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if b := s.text[s.at]; b > ' ' || b != ' ' && b != '\n' && b != '\t' && b != '\r' {
			return b
		}
	}
	return 0
}

func (s *scanner) expect(b byte) {
	if s.peek() == b {
		s.at++
	} else {
		s.fail()
	}
}

// more reads the opening bracket, if index is 0, or else a comma. It reports
// whether the object or array has a child at index, and if not reads closing.
func (s *scanner) more(index int, closing byte) bool {
	if index == 0 {
		s.at++
	}
	if s.peek() == closing {
		s.at++
		return false
	}
	if index > 0 {
		s.expect(',')
	}
	return !s.malformed
}

// plain marks the bytes that stand for themselves in a string.
var plain = func() (table [256]bool) {
	for b := ' '; b < utf8.RuneSelf; b++ {
		table[b] = b != '"' && b != '\\'
	}
	return table
}()

// string reads a string. It is not valid if decoding would change its text.
func (s *scanner) string() (value string, valid bool) {
	s.expect('"')
	text, start := s.text, s.at
	end := start
	for end < len(text) && plain[text[end]] {
		end++
	}
	if end < len(text) && text[end] == '"' {
		s.at = end + 1
		return text[start:end], true
	}
	if s.at = s.closingQuote(end) + 1; s.at > len(text) {
		s.fail()
		return "", true
	}
	literal := []byte(text[start-1 : s.at])
	unquoted, err := jsontext.AppendUnquote(make([]byte, 0, len(literal)), literal)
	if err != nil && !json.Valid(literal) {
		s.fail()
	}
	return string(unquoted), err == nil
}

// closingQuote returns where the string that from is within ends, or a place past the text.
func (s *scanner) closingQuote(from int) int {
	for ; from < len(s.text) && s.text[from] != '"'; from++ {
		if s.text[from] == '\\' {
			from++
		}
	}
	return from
}

// name reads a member's name and its colon.
func (s *scanner) name() (name string, valid bool) {
	name, valid = s.string()
	s.expect(':')
	return name, valid
}

// skipName reads a member's name and its colon, if the name is written as quotedName.
func (s *scanner) skipName(quotedName string) bool {
	s.peek()
	if !strings.HasPrefix(s.text[s.at:], quotedName) {
		return false
	}
	s.at += len(quotedName)
	s.expect(':')
	return true
}

// literal reads a number, true, false or null.
func (s *scanner) literal() string {
	start := s.at
	if s.at < len(s.text) && s.text[s.at] > '9' {
		for _, word := range [...]string{"true", "false", "null"} {
			if strings.HasPrefix(s.text[start:], word) {
				s.at += len(word)
				return word
			}
		}
	}
	s.skip('-')
	if !s.skip('0') {
		s.digits()
	}
	if s.skip('.') {
		s.digits()
	}
	if s.skip('e') || s.skip('E') {
		_ = s.skip('+') || s.skip('-')
		s.digits()
	}
	return s.text[start:s.at]
}

func (s *scanner) skip(b byte) bool {
	found := s.at < len(s.text) && s.text[s.at] == b
	if found {
		s.at++
	}
	return found
}

// digits reads one or more.
func (s *scanner) digits() {
	start := s.at
	for s.at < len(s.text) && '0' <= s.text[s.at] && s.text[s.at] <= '9' {
		s.at++
	}
	if s.at == start {
		s.fail()
	}
}

// guessLength estimates the elements of a list that has just begun, from what follows closely.
func (s *scanner) guessLength() int {
	const lookahead = 2 << 10
	next := s.text[s.at:min(s.at+lookahead, len(s.text))]
	if strings.HasPrefix(next, "{") {
		return strings.Count(next, "{")
	}
	next, _, _ = strings.Cut(next, "]")
	return 1 + strings.Count(next, ",")
}

// anyValue reads a value, and returns it as it was written, and how deeply it nests.
func (s *scanner) anyValue() (raw string, deepest int) {
	first := s.peek()
	start := s.at
	switch first {
	case '"':
		s.string()
	case '{', '[':
		for depth := 0; s.at < len(s.text) && (depth > 0 || s.at == start); s.at++ {
			switch s.text[s.at] {
			case '"':
				s.at = min(s.closingQuote(s.at+1), len(s.text)-1)
			case '{', '[':
				depth++
				deepest = max(deepest, depth)
			case '}', ']':
				depth--
			}
		}
		if !json.Valid([]byte(s.text[start:s.at])) {
			s.fail()
		}
	default:
		s.literal()
	}
	return s.text[start:s.at], deepest
}

// maxShared is the largest document that its strings may point into. One kept string keeps all of it in memory.
const maxShared = 4 << 10

// keep returns text, from the document, in a form that a handler may keep.
func (s *scanner) keep(text string) string {
	if len(s.text) > maxShared {
		return strings.Clone(text)
	}
	return text
}
