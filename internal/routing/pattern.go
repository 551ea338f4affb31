package routing

import (
	"iter"
	"regexp"
	"strings"
)

// A pattern is a route's pattern, taken apart.
type pattern struct {
	text string
	// anchored is what chi is given. Chi puts ^ and $ round a parameter's
	// expression with no group, so that asc|desc would match ascii.
	anchored string
	// shape has no parameter names, so patterns that match alike are equal.
	shape string
}

// parsePattern panics on a bad expression, and leaves other faults for chi to find.
func parsePattern(text string) pattern {
	p := pattern{text: text}
	for part := range Parts(text) {
		if !part.IsParameter || part.Text == Wildcard {
			p.anchored, p.shape = p.anchored+part.Text, p.shape+part.Text
			continue
		}
		expression := part.Expression
		if expression != "" {
			regexp.MustCompile(expression)
			expression = strings.TrimPrefix(expression, "^")
			if !strings.HasSuffix(expression, `\$`) {
				expression = strings.TrimSuffix(expression, "$")
			}
			expression = ":(?:" + expression + ")"
		}
		p.anchored += "{" + part.Name + expression + "}"
		p.shape += "{" + expression + "}"
	}
	return p
}

// Wildcard is the name of the parameter that takes the rest of a path.
const Wildcard = "*"

// A Part of a pattern is literal text or a parameter.
type Part struct {
	Text             string // as written
	IsParameter      bool
	Name, Expression string // of a parameter
}

// Parts takes a chi pattern apart. A brace that never closes is literal text.
func Parts(pattern string) iter.Seq[Part] {
	return func(yield func(Part) bool) {
		for pattern != "" {
			part := firstPart(pattern)
			if !yield(part) {
				return
			}
			pattern = pattern[len(part.Text):]
		}
	}
}

func firstPart(pattern string) Part {
	switch start := strings.IndexAny(pattern, "{*"); {
	case start > 0:
		return Part{Text: pattern[:start]}
	case start < 0:
		return Part{Text: pattern}
	case pattern[0] == '*':
		return Part{Text: Wildcard, IsParameter: true, Name: Wildcard}
	}
	depth := 0 // an expression may have braces of its own
	for i, char := range pattern {
		switch char {
		case '{':
			depth++
		case '}':
			depth--
		}
		if depth == 0 {
			name, expression, _ := strings.Cut(pattern[1:i], ":")
			return Part{pattern[:i+1], true, name, expression}
		}
	}
	return Part{Text: pattern}
}
