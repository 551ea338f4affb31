package service_test

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/zero/zero/service"
)

func TestABodyThatAnSDKEditedIsTheOneSent(t *testing.T) {
	t.Parallel()
	s := newServer(t, answerOK)
	for _, size := range []int{4, 100 << 10} {
		made, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL, strings.NewReader(strings.Repeat("4", size)))
		must(t, err)
		masked := strings.Repeat("X", size)
		made.Body = io.NopCloser(strings.NewReader(masked))
		outcomeOf(newClient(t, s.URL, nil).HTTPClient().Do(made)).wantStatus(t, 200)
		wantEqual(t, "the body", s.last(t).Body, masked)
	}
}

func TestDoSendsAStreamWithTheLengthGiven(t *testing.T) {
	t.Parallel()
	s := newServer(t, answerOK)
	upload := func(length string) outcome {
		stream := struct{ io.Reader }{strings.NewReader("12345")}
		return outcomeOf(newClient(t, s.URL, nil).Do(t.Context(), http.MethodPut, "/", stream, service.Header("Content-Length", length)))
	}
	upload("5").wantStatus(t, 200)
	wantEqual(t, "the length and body", s.last(t).Header.Get("Content-Length")+" "+s.last(t).Body, "5 12345")
	wantText(t, upload("five").err, "Content-Length")
	wantText(t, upload("6").err, "length")
}

func TestAWriterInThePlaceOfOutIsRefused(t *testing.T) {
	t.Parallel()
	s := newServer(t, answerOK)
	wantText(t, newClient(t, s.URL, nil).Get(t.Context(), "/", new(bytes.Buffer)), "use Do")
	s.wantCount(t, 0)
}

func TestAFailureThatTricklesDoesNotHoldUpItsRetry(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		trickle := func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(http.StatusServiceUnavailable)
			drip(math.MaxInt, hangUp)(w, r)
		}
		s := newServer(t, inTurn(trickle, answerOK))
		send(t.Context(), newClient(t, s.URL, keys{"TIMEOUT_MS": "300", "MAX_RETRIES": "9", "CB_FAILURE_THRESHOLD": "0"}), request{}).wantStatus(t, 200)
	})
}

func TestAContentTypeMustDescribeTheEncodedBody(t *testing.T) {
	t.Parallel()
	object, form := struct{ Name string }{"Jürgen"}, url.Values{"a": {"1"}}
	for _, tc := range []struct {
		in          any
		contentType string
		sent        bool
	}{
		{object, "application/xml", false},
		{object, "application/x-www-form-urlencoded", false},
		{object, "application/json; charset=ISO-8859-1", false},
		{object, "", false},
		{"hello", "text/plain", false},
		{form, "application/json", false},
		{form, "multipart/form-data", false},
		{json.RawMessage(`{}`), "application/xml", false},
		{object, "Application/JSON; charset=UTF-8", true},
		{object, "application/merge-patch+json", true},
		{object, "application/x-amz-json-1.1", true},
		{form, "application/x-www-form-urlencoded; charset=utf-8", true},
		{json.RawMessage(`<a/>`), "application/xml", true},
		{nil, "application/xml", true},
	} {
		s := newServer(t, answerOK)
		err := newClient(t, s.URL, nil).Post(t.Context(), "/", tc.in, nil, service.Header("content-type", tc.contentType))
		if tc.sent {
			must(t, err)
			wantEqual(t, "Content-Type", s.last(t).Header.Get("Content-Type"), tc.contentType)
		} else {
			wantText(t, err, "Content-Type", "use Do")
			wantEqual(t, "requests of type "+tc.contentType, s.count(), 0)
		}
	}
}
