package schema

import (
	"math"
	"reflect"
	"strconv"
	"time"
	"unicode/utf8"
)

// A shortcut accepts the commonest values in a few comparisons. Any value that
// it does not accept is read again in the usual way, which alone finds faults.
type shortcut struct {
	kind        reflect.Kind // String, Int64, Float64, or Struct for a time; Invalid for no shortcut
	least, most float64      // a number, or the length of a string in bytes
}

func (n *Node) newShortcut() shortcut {
	s := n.schema
	if s.Enum != nil || s.Pattern != "" || s.MultipleOf != nil || s.ExclusiveMinimum != nil || s.ExclusiveMaximum != nil {
		return shortcut{}
	}
	switch kind := n.typ.Kind(); {
	case n.typ == timeType && s.Format == "date-time" && s.MinLength == nil && s.MaxLength == nil:
		return shortcut{kind: reflect.Struct}
	case n.kind != scalar || n.format != nil:
	case kind == reflect.String: // a character has from one to four bytes
		return shortcut{kind, float64(utf8.UTFMax*valueOr(s.MinLength, 0) - (utf8.UTFMax - 1)), float64(valueOr(s.MaxLength, math.MaxInt))}
	case kind == reflect.Float64:
		return shortcut{kind, valueOr(s.Minimum, -math.MaxFloat64), valueOr(s.Maximum, math.MaxFloat64)}
	case reflect.Int <= kind && kind <= reflect.Int64:
		limit := min(math.Ldexp(1, n.typ.Bits()-1), maxExactInteger) - 1
		return shortcut{reflect.Int64, max(valueOr(s.Minimum, -limit), -limit), min(valueOr(s.Maximum, limit), limit)}
	}
	return shortcut{}
}

func (c *shortcut) covers(number float64) bool { return c.least <= number && number <= c.most }

// takeShortcut reports whether it has read the next value into v. If not, it has read nothing.
func (s *scanner) takeShortcut(c *shortcut, v reflect.Value) bool {
	first := s.peek()
	start := s.at
	switch isNumber := '0' <= first && first <= '9'; {
	case c.kind == reflect.String && first == '"':
		if text, valid := s.string(); valid && c.covers(float64(len(text))) {
			v.SetString(s.keep(text))
			return true
		}
	case c.kind == reflect.Int64 && isNumber:
		if number, err := strconv.Atoi(s.literal()); err == nil && c.covers(float64(number)) {
			v.SetInt(int64(number))
			return true
		}
	case c.kind == reflect.Float64 && isNumber:
		if number, err := strconv.ParseFloat(s.literal(), 64); err == nil && c.covers(number) {
			v.SetFloat(number)
			return true
		}
	case c.kind == reflect.Struct && first == '"':
		text, _ := s.string()
		if parsed, err := time.Parse(time.RFC3339, text); err == nil {
			*v.Addr().Interface().(*time.Time) = parsed
			return true
		}
	}
	if !s.malformed {
		s.at = start
	}
	return false
}
