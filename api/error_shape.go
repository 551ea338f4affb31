package api

import (
	"reflect"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/schema"
)

// The names of these types are those of their schemas.
type (
	errorResponse struct {
		Error  string            `json:"error"`
		Fields []zero.FieldError `json:"fields,omitempty"`
	}
	problem struct {
		Type   string            `json:"type"`
		Title  string            `json:"title,omitempty"`
		Status int               `json:"status"`
		Detail string            `json:"detail"`
		Fields []zero.FieldError `json:"fields,omitempty"`
	}
)

var (
	defaultErrorBody = sync.OnceValue(func() *schema.Node { return schema.Result(reflect.TypeFor[errorResponse]()) })
	problemBody      = sync.OnceValue(func() *schema.Node { return schema.Result(reflect.TypeFor[problem]()) })
)

// errorContent describes a route's errors. It is nil if their shape is not known.
func (d *document) errorContent(s settings) map[string]*huma.MediaType {
	mediaType, body := s.errorType, s.errorBody
	switch writer := d.app.ErrorWriter(); {
	case body != nil:
	case writer == nil:
		mediaType, body = jsonType, defaultErrorBody()
	case reflect.ValueOf(writer).Pointer() == reflect.ValueOf(zero.ProblemJSON).Pointer():
		mediaType, body = "application/problem+json", problemBody()
	default:
		return nil
	}
	return map[string]*huma.MediaType{mediaType: {Schema: d.schemas.Describe(body)}}
}
