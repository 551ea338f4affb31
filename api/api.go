// Package api adds typed routes to a zero app. A route's input is a struct whose
// tags say where each field comes from and which rules it must keep. The app
// checks those rules, and describes all its routes in OpenAPI 3.1 at
// /.well-known/openapi.json.
//
//	type getOrder struct {
//		ID     int64 `path:"id" minimum:"1"`
//		Expand bool  `query:"expand"`
//	}
//
//	api.Get(app, "/orders/{id}", func(ctx *zero.Context, in getOrder) (Order, error) { … })
//
// A field has the tag path, query, header or cookie, or is named Body.
// docs/typed-routes.md lists the rules.
package api

import (
	"cmp"
	"fmt"
	"net/http"
	"reflect"
	"slices"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/buffer"
	"github.com/zero/zero/internal/schema"
)

// A Handler gets an input that has kept its rules. Its result is answered as
// {"data":…}, or with 204 and no body if Out is struct{}. Its error is answered
// as a [zero.Handler]'s is.
type Handler[In, Out any] func(ctx *zero.Context, in In) (Out, error)

// Get adds a typed route for GET and HEAD. It panics at a tag that it cannot
// enforce, and unless the pattern's parameters and In's path fields are the same.
func Get[In, Out any](to zero.RouteGroup, pattern string, handler Handler[In, Out], opts ...zero.RouteOption) {
	add(to, http.MethodGet, pattern, handler, opts)
}

// Post is [Get] for POST.
func Post[In, Out any](to zero.RouteGroup, pattern string, handler Handler[In, Out], opts ...zero.RouteOption) {
	add(to, http.MethodPost, pattern, handler, opts)
}

// Put is [Get] for PUT.
func Put[In, Out any](to zero.RouteGroup, pattern string, handler Handler[In, Out], opts ...zero.RouteOption) {
	add(to, http.MethodPut, pattern, handler, opts)
}

// Patch is [Get] for PATCH. See [Optional] and [Partial].
func Patch[In, Out any](to zero.RouteGroup, pattern string, handler Handler[In, Out], opts ...zero.RouteOption) {
	add(to, http.MethodPatch, pattern, handler, opts)
}

// Delete is [Get] for DELETE.
func Delete[In, Out any](to zero.RouteGroup, pattern string, handler Handler[In, Out], opts ...zero.RouteOption) {
	add(to, http.MethodDelete, pattern, handler, opts)
}

func add[In, Out any](to zero.RouteGroup, method, pattern string, handler Handler[In, Out], opts []zero.RouteOption) {
	if handler == nil {
		panic("api: the handler of " + pattern + " is nil")
	}
	op := new(operation)
	// As the last option, it sees the group's prefix and all the other options.
	compile := func(route *zero.Route) {
		op.compile(route, reflect.TypeFor[In](), reflect.TypeFor[Out]())
		route.Metadata[operationKey{}] = op
	}
	to.Handle(method, pattern, func(ctx *zero.Context) error {
		var in In
		if err := op.input.read(ctx, reflect.ValueOf(&in).Elem()); err != nil {
			return err
		}
		if op.status != http.StatusOK {
			ctx.Status(op.status) // first, so that the handler can choose another
		}
		out, err := handler(ctx, in)
		if err != nil || op.result == nil {
			return err
		}
		return op.respond(ctx, reflect.ValueOf(&out).Elem())
	}, append(slices.Clip(opts), compile)...)
	to.Root().ServeOpenAPI(OpenAPI)
}

// An operation is a typed route, compiled.
type operation struct {
	input  *input
	result *schema.Node // nil for no body
	status int
	bare   bool
}

type operationKey struct{}

func (op *operation) compile(route *zero.Route, in, out reflect.Type) {
	defer func() {
		if problem := recover(); problem != nil {
			panic(fmt.Sprintf("api: %s %s: %v", route.Method, route.Pattern, problem))
		}
	}()
	s := settingsOf(route)
	op.input, op.bare = compileInput(in, route), s.bare
	if out == reflect.TypeFor[struct{}]() {
		op.status = cmp.Or(s.status, http.StatusNoContent)
		return
	}
	op.status, op.result = cmp.Or(s.status, http.StatusOK), schema.Result(out)
	if op.status == http.StatusNoContent || op.status == http.StatusResetContent || op.status == http.StatusNotModified {
		panic(fmt.Sprintf("status %d has no body, so the result must be struct{}", op.status))
	}
}

func (op *operation) respond(ctx *zero.Context, result reflect.Value) error {
	before, after := `{"data":`, "}"
	if op.bare {
		before, after = "", ""
	}
	body := buffer.Get()
	defer body.Release()
	encoded, err := op.result.AppendJSON(append(body.Bytes, before...), result)
	if err != nil {
		return fmt.Errorf("encoding the response as JSON: %w", err)
	}
	encoded = append(encoded, after...)
	body.Bytes = encoded
	return ctx.Bytes(jsonType, encoded)
}
