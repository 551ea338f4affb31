package api

import (
	"strings"
	"unicode"
)

// wildcard is the name of the parameter that takes the rest of a path.
const wildcard = "*"

// A pattern is a route's pattern as OpenAPI writes it.
type pattern struct {
	path       string // with no regular expressions
	shape      string // with no names either
	parameters []pathParameter
}

type pathParameter struct {
	name, expression string
}

// documentedName is the parameter's name in the document, which has no wildcards.
func (p pathParameter) documentedName() string {
	if p.name == wildcard {
		return "wildcard"
	}
	return p.name
}

func parsePattern(text string) (p pattern) {
	add := func(parameter pathParameter) {
		p.path, p.shape, p.parameters = p.path+"{"+parameter.documentedName()+"}", p.shape+"{}", append(p.parameters, parameter)
	}
	depth, start := 0, 0
	for i, r := range text {
		switch {
		case r == '{':
			if depth++; depth == 1 {
				start = i + 1
			}
		case r == '}' && depth > 0:
			if depth--; depth == 0 {
				name, expression, _ := strings.Cut(text[start:i], ":")
				add(pathParameter{name, expression})
			}
		case depth > 0:
		case r == '*':
			add(pathParameter{name: wildcard})
		default:
			p.path, p.shape = p.path+string(r), p.shape+string(r)
		}
	}
	return p
}

// operationID turns GET and /orders/{id} into getOrdersByID.
func (p pattern) operationID(method string) string {
	id := strings.ToLower(method)
	separates := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for word := range strings.FieldsFuncSeq(strings.ReplaceAll(p.path, "{", " by "), separates) {
		letters := []rune(word)
		if word == "id" {
			letters[1] = 'D'
		}
		id += string(unicode.ToUpper(letters[0])) + string(letters[1:])
	}
	return id
}
