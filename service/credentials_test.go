package service_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/zero/zero/internal/correlation"
	"github.com/zero/zero/service"
)

// eachCredential runs test for each auth mode, with the header that it sets.
func eachCredential(t *testing.T, test func(s *server, c client, header, own string)) {
	t.Parallel()
	for _, tc := range []struct {
		auth        service.Option
		header, own string
	}{
		{service.WithBasicAuth("u", "p"), "Authorization", "Basic dTpw"},
		{service.WithAPIKey("own"), "X-Api-Key", "own"},
		{oauthAt(newServer(t, issueTokens("3600"))), "Authorization", "Bearer t1"},
	} {
		s := newServer(t, answerOK)
		test(s, newClient(t, s.URL, nil, tc.auth), tc.header, tc.own)
	}
}

func TestACallersCredentialIsNotSwappedForTheServices(t *testing.T) {
	eachCredential(t, func(s *server, c client, header, _ string) {
		for _, send := range []entryPoint{viaVerbs, viaDo} {
			for _, value := range []string{"Bearer " + marker, ""} { // empty is a user who sent none
				err := send(t.Context(), c, request{header: http.Header{header: {value}}}).err
				wantText(t, err, header, "WithoutAuth")
				wantNoMarker(t, err)
			}
		}
		s.wantCount(t, 0)
	})
}

func TestHTTPClientReplacesAPlaceholderButNotTheInboundCredential(t *testing.T) {
	eachCredential(t, func(s *server, c client, header, own string) {
		for _, inbound := range []http.Header{{"Authorization": {"bearer " + marker}}, {"X-Api-Key": {marker}}} {
			scope := new(correlation.Scope)
			scope.Adopt(inbound)
			ctx, before := context.WithValue(t.Context(), correlation.Key{}, scope), s.count()
			for _, ctx := range []context.Context{ctx, service.WithCorrelationID(ctx, "inner")} {
				wantText(t, viaHTTPClient(ctx, c, request{header: http.Header{header: {"Bearer " + marker}}}).err, header, "WithoutAuth")
			}
			s.wantCount(t, before)
			viaHTTPClient(ctx, c, request{header: http.Header{header: {"Bearer unused"}}}).wantStatus(t, 200)
			wantEqual(t, "the credential sent", s.last(t).Header.Get(header), own)
		}
	})
}

func TestAHeaderThatTheServicesCredentialDoesNotReplaceIsSent(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		s := newServer(t, answerOK)
		for _, auth := range []service.Option{service.WithoutAuth(), service.WithAPIKey("own")} {
			send(t.Context(), newClient(t, s.URL, nil, auth), request{header: http.Header{"Authorization": {"user"}, "X-Api-Key": {"own"}}}).wantStatus(t, 200)
			wantEqual(t, "the headers", s.last(t).Header.Get("Authorization")+" "+s.last(t).Header.Get("X-Api-Key"), "user own")
		}
	})
}
