package api

import (
	"strings"
	"unicode"

	"github.com/zero/zero/internal/routing"
)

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
	if p.name == routing.Wildcard {
		return "wildcard"
	}
	return p.name
}

func parsePattern(text string) (p pattern) {
	for part := range routing.Parts(text) {
		if part.IsParameter {
			parameter := pathParameter{part.Name, part.Expression}
			p.path, p.shape, p.parameters = p.path+"{"+parameter.documentedName()+"}", p.shape+"{}", append(p.parameters, parameter)
		} else {
			p.path, p.shape = p.path+part.Text, p.shape+part.Text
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
