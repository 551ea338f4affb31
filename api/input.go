package api

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/fields"
	"github.com/zero/zero/internal/routing"
	"github.com/zero/zero/internal/schema"
)

// These are both the tags of parameters and OpenAPI's names for their places.
const (
	inPath   = "path"
	inQuery  = "query"
	inHeader = "header"
	inCookie = "cookie"
)

// An input is the fields of a route's input struct.
type input struct {
	parameters []*parameter
	body       *schema.Member // nil if there is none
}

type parameter struct {
	*schema.Member
	in     string
	key    string // the name to look up
	commas bool   // the document says that commas separate a list's values
}

func compileInput(t reflect.Type, route *zero.Route) *input {
	if t.Kind() != reflect.Struct {
		panic(fmt.Sprintf("the input must be a struct, not %v", t))
	}
	in := new(input)
	in.addFields(t, nil)
	if in.body != nil && route.Method == http.MethodGet {
		panic("a GET has no Body")
	}
	inPattern := parsePattern(route.Pattern).parameters
	for _, wanted := range inPattern {
		if in.find(inPath, wanted.name) == nil && wanted.name != routing.Wildcard {
			panic(fmt.Sprintf("the input has no field with the tag path:%q", wanted.name))
		}
	}
	for _, p := range in.parameters {
		if p.in == inPath && !slices.ContainsFunc(inPattern, func(has pathParameter) bool { return has.name == p.key }) {
			panic(fmt.Sprintf("the pattern has no {%s}", p.key))
		}
	}
	return in
}

func (in *input) find(place, key string) *parameter {
	for _, p := range in.parameters {
		if p.in == place && p.key == key {
			return p
		}
	}
	return nil
}

func (in *input) addFields(t reflect.Type, index []int) {
	for declared := range t.Fields() {
		field := &fields.Field{Name: declared.Name, Type: declared.Type, Tag: declared.Tag, Index: slices.Concat(index, declared.Index)}
		places := slices.DeleteFunc([]string{inPath, inQuery, inHeader, inCookie}, func(place string) bool { return declared.Tag.Get(place) == "" })
		switch {
		case len(places) > 1 || len(places) == 1 && !declared.IsExported():
			panic("field " + field.Name + ": a parameter must be exported, and come from one place")
		case len(places) == 1:
			in.addParameter(field, places[0])
		case declared.Name == "Body" && in.body == nil:
			in.body = schema.Body(field)
		case declared.Anonymous && declared.Type.Kind() == reflect.Struct:
			in.addFields(declared.Type, field.Index)
		case declared.IsExported() || declared.Anonymous:
			panic("field " + field.Name + ": it needs the tag path, query, header or cookie, or to be within the one field named Body")
		}
	}
}

func (in *input) addParameter(field *fields.Field, place string) {
	var style string
	field.Name, style, _ = strings.Cut(field.Tag.Get(place), ",")
	p := &parameter{Member: schema.Parameter(field), in: place, key: field.Name, commas: place != inQuery || style == "comma"}
	if place == inHeader {
		p.key = http.CanonicalHeaderKey(p.key)
	}
	switch {
	case field.Name == "" || style != "" && (place != inQuery || !p.Node.IsList() || style != "comma" && style != "explode"):
		panic(fmt.Sprintf("the tag %s:%q must be a name, which for a list in the query may have ,comma", place, field.Tag.Get(place)))
	case in.find(place, p.key) != nil:
		panic(fmt.Sprintf("two fields have the tag %s:%q", place, field.Name))
	}
	p.Required = p.Required || place == inPath && p.key != routing.Wildcard
	in.parameters = append(in.parameters, p)
}
