package service_test

import (
	"net/http"
	"testing"

	"github.com/zero/zero/service"
)

func TestTheWrongAuthStyleDoesNotHideWhyATokenWasRefused(t *testing.T) {
	t.Parallel()
	badScope := answer(http.StatusBadRequest, `{"error":"invalid_scope"}`, "Content-Type", "application/json")
	badStyle := answer(http.StatusUnauthorized, `{"error":"invalid_client"}`, "Content-Type", "application/json")
	for _, issue := range []http.HandlerFunc{inTurn(badScope, badStyle), inTurn(badStyle, badScope)} {
		c := newClient(t, newServer(t, answerOK).URL, nil, service.WithOAuth(newServer(t, issue).URL, "svc", marker))
		wantText(t, c.Get(t.Context(), "/", nil), "status 400 (invalid_scope)")
	}
}
