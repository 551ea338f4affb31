package routing

import (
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
	for {
		start, end := nextParameter(text)
		if end < 0 {
			p.anchored, p.shape = p.anchored+text, p.shape+text
			return p
		}
		name, expression, _ := strings.Cut(text[start+1:end], ":")
		if expression != "" {
			regexp.MustCompile(expression)
			expression = strings.TrimPrefix(expression, "^")
			if !strings.HasSuffix(expression, `\$`) {
				expression = strings.TrimSuffix(expression, "$")
			}
			expression = ":(?:" + expression + ")"
		}
		p.anchored += text[:start] + "{" + name + expression + "}"
		p.shape += text[:start] + "{" + expression + "}"
		text = text[end+1:]
	}
}

// nextParameter returns where the first parameter's braces are. Its expression
// may have braces of its own. End is -1 if there is none.
func nextParameter(text string) (start, end int) {
	start, depth := strings.IndexByte(text, '{'), 0
	for i := max(start, 0); start >= 0 && i < len(text); i++ {
		switch text[i] {
		case '{':
			depth++
		case '}':
			if depth--; depth == 0 {
				return start, i
			}
		}
	}
	return start, -1
}
