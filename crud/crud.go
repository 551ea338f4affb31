// Package crud serves a SQL table as five typed routes: list, create, read,
// update and delete.
//
//	type User struct {
//		ID   int64  `json:"id" readOnly:"true"`
//		Name string `json:"name" maxLength:"100"`
//	}
//
//	crud.Add[User](app, db, "/users", "users")
//
// docs/crud.md has the rules.
package crud

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/zero/zero"
	"github.com/zero/zero/api"
	"github.com/zero/zero/sqldb"
)

// Add adds GET and POST at path, and GET, PATCH and DELETE at path/{id}, for the
// rows of table. Each route gets opts.
//
// T is a struct with the tags of [api] and [sqldb]. Its key is the column id, or
// the field tagged db:",key", and is a read-only integer or [uuid.UUID]. Add
// panics at a mistake in T. The app does not start if the table lacks a column
// that the routes use.
func Add[T any](to zero.RouteGroup, db *sqldb.DB, path, table string, opts ...zero.RouteOption) {
	defer func() {
		if problem := recover(); problem != nil {
			panic(fmt.Sprintf("crud: %v at %s: %v", reflect.TypeFor[T](), path, problem))
		}
	}()
	if db == nil {
		panic("the database is nil")
	}
	m := newModel(reflect.TypeFor[T]())
	if m.key.Type == uuidType {
		addRoutes(to, path, newStore[T, uuid.UUID](db, table, m), opts)
	} else {
		addRoutes(to, path, newStore[T, int64](db, table, m), opts)
	}
}

// Reads gives opts only to the routes that list and read.
func Reads(opts ...zero.RouteOption) zero.RouteOption { return forRoutes(true, opts) }

// Writes gives opts only to the routes that create, update and delete.
func Writes(opts ...zero.RouteOption) zero.RouteOption { return forRoutes(false, opts) }

func forRoutes(reads bool, opts []zero.RouteOption) zero.RouteOption {
	return func(route *zero.Route) {
		isRead := route.Method == http.MethodGet || route.Method == http.MethodHead
		if isRead == reads || route.Method == "*" { // a mount in the same group does both
			for _, opt := range opts {
				opt(route)
			}
		}
	}
}

// refuseParameters is an option of the list's route, whose pattern has the group's prefix.
func refuseParameters(route *zero.Route) {
	if strings.Contains(strings.TrimSuffix(route.Pattern, "{$}"), "{") {
		panic(route.Pattern + " has a parameter, which would not limit the rows; use OwnedBy, or write the routes yourself")
	}
}

type (
	listInput struct {
		Limit  int    `query:"limit" minimum:"1" maximum:"200" default:"50" doc:"The most items to return."`
		Cursor string `query:"cursor" doc:"The next_cursor of the previous page."`
	}
	page[T any] struct {
		Items      []T    `json:"items"`
		NextCursor string `json:"next_cursor,omitempty" doc:"Absent on the last page."`
	}
	createInput[T any] struct{ Body T }
	keyInput[K key]    struct {
		ID K `path:"id"`
	}
	updateInput[T any, K key] struct {
		ID   K `path:"id"`
		Body api.Partial[T]
	}
)

func addRoutes[T any, K key](to zero.RouteGroup, path string, s *store[T, K], opts []zero.RouteOption) {
	item := strings.TrimSuffix(path, "/") + "/{id}"
	withOptions := func(defaults ...zero.RouteOption) []zero.RouteOption {
		return slices.Concat(defaults, opts, []zero.RouteOption{s.owner.configure})
	}

	api.Get(to, path, func(ctx *zero.Context, in listInput) (page[T], error) {
		return s.list(ctx, s.owner.of(ctx), in.Cursor, in.Limit)
	}, withOptions(refuseParameters, api.Errors(http.StatusBadRequest))...)

	api.Post(to, path, func(ctx *zero.Context, in createInput[T]) (T, error) {
		row, err := s.create(ctx, s.owner.of(ctx), in.Body)
		if err == nil {
			collection := strings.TrimSuffix(ctx.Request().URL.EscapedPath(), "/")
			ctx.Response().Header().Set("Location", fmt.Sprintf("%s/%v", collection, s.keyOf(row)))
		}
		return row, err
	}, withOptions(api.Status(http.StatusCreated), api.Errors(http.StatusConflict))...)

	api.Get(to, item, func(ctx *zero.Context, in keyInput[K]) (T, error) {
		return s.read(ctx, s.owner.of(ctx), in.ID, "")
	}, withOptions(api.Errors(http.StatusNotFound))...)

	api.Patch(to, item, func(ctx *zero.Context, in updateInput[T, K]) (T, error) {
		return s.update(ctx, s.owner.of(ctx), in.ID, in.Body)
	}, withOptions(api.Errors(http.StatusNotFound, http.StatusConflict))...)

	api.Delete(to, item, func(ctx *zero.Context, in keyInput[K]) (struct{}, error) {
		return struct{}{}, s.delete(ctx, s.owner.of(ctx), in.ID)
	}, withOptions(api.Errors(http.StatusNotFound, http.StatusConflict))...)

	s.checkOwnerIsNotWritable(s.owner.column)
	to.Root().OnStartup(s.checkTable)
}
