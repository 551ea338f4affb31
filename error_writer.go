package zero

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/zero/zero/internal/httperror"
	"github.com/zero/zero/internal/panics"
	"github.com/zero/zero/internal/response"
)

// An ErrorWriter writes the response to a request that failed. The status is
// err's unless the writer sets another, and headers such as Retry-After are
// already there. All the text of err is fit for the client. It wraps the error
// that the handler returned, if there was one, whose text is not.
type ErrorWriter func(w http.ResponseWriter, r *http.Request, err *Error)

// WithErrorWriter shapes every error response with write, in place of
// {"error":"message"}. That includes zero's own, such as 401, 404 and 429.
func WithErrorWriter(write ErrorWriter) Option { return func(o *options) { o.errorWriter = write } }

// ProblemJSON is an [ErrorWriter] for RFC 9457's application/problem+json. The
// message is the problem's detail, and any fields are the extension "fields".
func ProblemJSON(w http.ResponseWriter, _ *http.Request, err *Error) {
	body, _ := json.Marshal(struct { // strings and numbers always encode
		Type   string       `json:"type"`
		Title  string       `json:"title,omitempty"`
		Status int          `json:"status"`
		Detail string       `json:"detail"`
		Fields []FieldError `json:"fields,omitempty"`
	}{"about:blank", http.StatusText(err.status), err.status, err.message, err.fields})
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(err.status)
	_, _ = w.Write(body)
}

func defaultErrorWriter(w http.ResponseWriter, _ *http.Request, err *Error) {
	httperror.WriteJSON(w, err.status, err.message, err.fields)
}

// WriteError answers as if a handler had returned err, and gives err to the
// request's log line. It is for middleware and mounted handlers, before they
// have written anything. Outside an App, it knows only a [NewError].
func WriteError(w http.ResponseWriter, r *http.Request, err error) {
	s, inApp := r.Context().Value(requestStateKey{}).(*requestState)
	if !inApp {
		own, ok := errors.AsType[*Error](err)
		if !ok {
			own = NewError(http.StatusInternalServerError, "")
		}
		httperror.PrepareHeader(w)
		defaultErrorWriter(w, r, own)
		return
	}
	f := s.classify(err)
	if !inErrorWriter(r) { // or the log would lose the first error
		s.failure.Store(f)
	}
	s.app.writeFailure(w, r, f)
}

// WriteError lets package middleware and the file server, which do not know the
// App, refuse a request in its shape.
func (s *requestState) WriteError(w http.ResponseWriter, r *http.Request, status int, message string) {
	s.app.writeFailure(w, r, &failure{response: NewError(status, message)})
}

type inErrorWriterKey struct{}

// inErrorWriter keeps a writer that fails in turn, as a file server does for a
// bad Range, from calling itself until the stack overflows.
func inErrorWriter(r *http.Request) bool { return r.Context().Value(inErrorWriterKey{}) != nil }

func (a *App) writeFailure(w http.ResponseWriter, r *http.Request, f *failure) {
	httperror.PrepareHeader(w)
	if f.retryAfter > 0 {
		httperror.SetRetryAfter(w, f.retryAfter)
	}
	write := a.options.errorWriter
	if write == nil || inErrorWriter(r) {
		defaultErrorWriter(w, r, f.response)
		return
	}
	// Whatever a user's writer does or leaves undone, the client must not get a 200.
	shown := f.response.WithCause(f.err)
	shown.public = true
	r = r.WithContext(context.WithValue(r.Context(), inErrorWriterKey{}, true))
	var checked response.Writer
	checked.Init(w)
	checked.SetImpliedStatus(shown.status)
	_ = panics.CatchAndLog(a.Logger, func() error { write(&checked, r, shown); return nil })
	if checked.Close() == 0 {
		defaultErrorWriter(w, r, shown)
	}
}
