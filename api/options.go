package api

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/schema"
)

// settings is what this package's options say of one route.
type settings struct {
	status                   int
	bare, deprecated, hidden bool
	summary, description, id string
	tags                     []string
	errors                   []int
	errorType                string
	errorBody                *schema.Node
}

type settingsKey struct{}

func settingsOf(route *zero.Route) settings {
	s, _ := route.Metadata[settingsKey{}].(settings)
	return s
}

func option(change func(*settings)) zero.RouteOption {
	return func(route *zero.Route) {
		s := settingsOf(route)
		change(&s)
		route.Metadata[settingsKey{}] = s
	}
}

// Status sets the status of a typed route's success, from 200 to 399. On a plain
// route it only documents that.
func Status(code int) zero.RouteOption {
	if code < 200 || code > 399 {
		panic(fmt.Sprintf("api: %d is not a status of success", code))
	}
	return option(func(s *settings) { s.status = code })
}

// Bare answers a typed route's result as it is, with no {"data":…} round it.
func Bare() zero.RouteOption { return option(func(s *settings) { s.bare = true }) }

// Summary gives a route its one line in the document.
func Summary(text string) zero.RouteOption { return option(func(s *settings) { s.summary = text }) }

// Description gives a route its longer text in the document, in Markdown.
func Description(text string) zero.RouteOption {
	return option(func(s *settings) { s.description = text })
}

// Tags adds to the headings under which the document lists a route.
func Tags(tags ...string) zero.RouteOption {
	return option(func(s *settings) { s.tags = slices.Concat(s.tags, tags) })
}

// OperationID names a route in generated clients. The default comes from the
// method and the pattern, as in getOrdersByID. The app does not start if two
// routes are given the same.
func OperationID(id string) zero.RouteOption { return option(func(s *settings) { s.id = id }) }

// Errors documents statuses, from 400 to 599, that a route's handler may fail with.
func Errors(statuses ...int) zero.RouteOption {
	if slices.ContainsFunc(statuses, func(code int) bool { return code < 400 || code > 599 }) {
		panic(fmt.Sprintf("api: %v are not all statuses of errors", statuses))
	}
	return option(func(s *settings) { s.errors = slices.Concat(s.errors, statuses) })
}

// ErrorBody documents that errors are a T, sent as mediaType. It is for an app
// with its own [zero.ErrorWriter], whose shape cannot be known otherwise.
func ErrorBody[T any](mediaType string) zero.RouteOption {
	body := schema.Result(reflect.TypeFor[T]())
	return option(func(s *settings) { s.errorType, s.errorBody = mediaType, body })
}

// Deprecated marks a route as deprecated in the document.
func Deprecated() zero.RouteOption { return option(func(s *settings) { s.deprecated = true }) }

// Hidden leaves a route out of the document. It is still served.
func Hidden() zero.RouteOption { return option(func(s *settings) { s.hidden = true }) }
