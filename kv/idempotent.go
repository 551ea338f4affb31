package kv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/httperror"
	"github.com/zero/zero/internal/identity"
)

const (
	keyHeader        = "Idempotency-Key"
	maxKeyHeaderSize = 255
	// defaultWait limits a repeat's wait on a route with no timeout.
	defaultWait = 30 * time.Second
	// statusClientClosed is what zero answers when a handler is cancelled after its client has left.
	statusClientClosed = 499
)

var (
	errBadKey     = zero.NewError(http.StatusBadRequest, fmt.Sprintf("send one Idempotency-Key, of 1 to %d bytes", maxKeyHeaderSize))
	errKeyReused  = zero.NewError(http.StatusUnprocessableEntity, "this Idempotency-Key was used for a different request")
	errInProgress = zero.NewError(http.StatusServiceUnavailable, "a request with this Idempotency-Key is still in progress")
	errStoreDown  = zero.NewError(http.StatusServiceUnavailable, "")
	errNoCaller   = errors.New("it has no authenticated caller to own the key; authenticate the route, or give kv.Idempotent the option kv.CallerID or kv.AllowAnonymous")
)

// An IdempotentOption changes whom a route's keys belong to.
type IdempotentOption func(*idempotentRoute)

// AllowAnonymous accepts keys on requests that have no caller. These all share
// one set of keys, so whoever knows a key and its request can read the response.
func AllowAnonymous() IdempotentOption { return func(r *idempotentRoute) { r.allowAnonymous = true } }

// CallerID is for a program with its own authentication. The func returns a
// lasting identity of the request's caller, such as a user's ID, or "" for none.
func CallerID(id func(*http.Request) string) IdempotentOption {
	return func(r *idempotentRoute) { r.callerID = id }
}

// Idempotent answers a request that repeats a caller's Idempotency-Key with the
// first response, for 24 hours. A repeat that overlaps the first waits for it, and
// one with another method, path, query or body gets 422. A request with no key,
// or with a safe method such as GET, is served as usual.
//
// The handler starts once the whole body has arrived, and is not cancelled when
// the client leaves. After a 5xx, a 429, a panic or a crash, a repeat runs it again.
//
// The app does not start if nothing could authenticate the route, unless it has
// [CallerID] or [AllowAnonymous], nor on the memory backend without [AllowMemory].
func Idempotent(store *Store, opts ...IdempotentOption) zero.RouteOption {
	return func(route *zero.Route) {
		if isSafe(route.Method) {
			return
		}
		// Given to both a group and its route, a second layer would wait for the first.
		rt, repeated := route.Metadata[idempotentKey{}].(*idempotentRoute)
		if !repeated {
			rt = &idempotentRoute{route: route, followsMiddleware: len(route.Middleware) > 0}
			route.Metadata[idempotentKey{}] = rt
			route.Middleware = append(route.Middleware, rt.middleware)
		}
		rt.store = store
		for _, opt := range opts {
			opt(rt)
		}
		store.holdsClaims.Store(true)
	}
}

func isSafe(method string) bool {
	return slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace}, method)
}

type idempotentKey struct{}

type idempotentRoute struct {
	store             *Store
	route             *zero.Route
	followsMiddleware bool // of the route's own, which may authenticate
	allowAnonymous    bool
	callerID          func(*http.Request) string
}

// checkRoutes finds the routes on which no key could ever be accepted.
func (s *Store) checkRoutes() error {
	var errs []error
	for _, route := range s.app.Routes() {
		rt, ok := route.Metadata[idempotentKey{}].(*idempotentRoute)
		if !ok || rt.store != s {
			continue
		}
		err := s.checkShared()
		if err == nil && route.Anonymous && !rt.followsMiddleware && !rt.allowAnonymous && rt.callerID == nil {
			err = errNoCaller
		}
		if err != nil {
			errs = append(errs, rt.describe(err))
		}
	}
	return errors.Join(errs...)
}

func (rt *idempotentRoute) describe(err error) error {
	return fmt.Errorf("kv.Idempotent on %s %s: %w", rt.route.Method, rt.route.Pattern, err)
}

func (rt *idempotentRoute) middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header[keyHeader] == nil || isSafe(r.Method) {
			next.ServeHTTP(w, r)
		} else if err := rt.serve(w, r, next); err != nil {
			zero.WriteError(w, r, err)
		}
	})
}

// serve returns an error only before it has written anything.
func (rt *idempotentRoute) serve(w http.ResponseWriter, r *http.Request, next http.Handler) error {
	waitUntil := time.Now().Add(cmp.Or(rt.route.Timeout, defaultWait))
	slot, err := rt.slotOf(r)
	if err != nil {
		return err
	}
	body, err := readBody(r)
	if err != nil {
		return err
	}
	defer body.remove()

	lease := newLease(slot, body.fingerprint)
	first, err := lease.acquire(r.Context(), waitUntil)
	switch {
	case errors.Is(err, errKeyReused):
		rt.store.countRequest("mismatch")
	case errors.Is(err, errInProgress):
		rt.store.countRequest("in_progress")
		httperror.SetRetryAfter(w, time.Second)
	case errors.Is(err, ErrUnavailable):
		rt.store.countRequest("unavailable")
		httperror.SetRetryAfter(w, time.Second)
		err = errStoreDown.WithCause(err)
	case err != nil:
	case first != nil:
		rt.store.countRequest("replayed")
		err = first.replay(w)
	default:
		err = rt.run(w, r, body, lease, next)
	}
	return err
}

func (s *Store) countRequest(result string) { s.metrics.idempotency.WithLabelValues(result).Inc() }

// slotOf hashes the key with its caller, so that no caller can reach another's.
func (rt *idempotentRoute) slotOf(r *http.Request) (slot, error) {
	if err := rt.store.checkShared(); err != nil {
		return slot{}, rt.describe(err)
	}
	keys := r.Header[keyHeader]
	if len(keys) != 1 || keys[0] == "" || len(keys[0]) > maxKeyHeaderSize {
		return slot{}, errBadKey
	}
	kind, id := "caller", ""
	if rt.callerID != nil {
		kind, id = "custom", rt.callerID(r)
	} else if caller := identity.FromContext(r.Context()); caller != nil {
		id = caller.ID
	}
	if id == "" && !rt.allowAnonymous {
		return slot{}, rt.describe(errNoCaller)
	}
	return slot{rt.store, "idempotency:", identity.NewID(kind, id, keys[0])}, nil
}

// run serves the first request with a key. Its response is saved before it is
// sent, so that a client which has it can count on a replay.
func (rt *idempotentRoute) run(w http.ResponseWriter, r *http.Request, body *requestBody, lease *lease, next http.Handler) error {
	response := newRecorder(w)
	// A job ends with a shutdown, and not with the client's connection.
	err := rt.store.app.RunAsJob(r.Context(), "kv idempotent", func(job *zero.Job) error {
		ctx, cancel := context.WithCancelCause(job)
		defer cancel(nil)
		if deadline, ok := r.Context().Deadline(); ok {
			var stop context.CancelFunc
			ctx, stop = context.WithDeadline(ctx, deadline)
			defer stop()
		}
		defer lease.keepRenewing(job, cancel)()
		detached := r.WithContext(ctx)
		detached.Body = body.reader
		next.ServeHTTP(response, detached)
		response.WriteHeader(http.StatusOK) // if the handler wrote nothing
		return nil
	})

	ctx := context.WithoutCancel(r.Context())
	if status := response.status; err != nil || status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == statusClientClosed {
		lease.release(ctx)
	} else {
		lease.save(ctx, response.record())
	}
	switch {
	case err == nil:
		response.finish()
	case response.sending || errors.Is(err, http.ErrAbortHandler):
		panic(http.ErrAbortHandler)
	}
	return err
}
