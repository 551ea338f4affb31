//go:build unix

package service_test

import (
	"syscall"
	"testing"

	"github.com/zero/zero/service"
)

// It is not parallel, since it lowers the whole process's limit.
func TestRunningOutOfDescriptorsIsNoFailureOfTheService(t *testing.T) {
	s := newServer(t, answerOK)
	plain := newClient(t, s.URL, keys{"CB_MODE": "strict", "ENDPOINTS": s.address()})
	withToken := newClient(t, s.URL, keys{"CB_MODE": "strict"}, oauthAt(newServer(t, issueTokens("3600"))))
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	for range 6 {
		viaVerbs(t.Context(), plain, request{}).wantError(t, syscall.EMFILE)
		viaVerbs(t.Context(), withToken, request{}).wantError(t, service.ErrToken)
	}
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	for _, c := range []client{plain, withToken} {
		c.wantBreaker(t, "closed", 0)
		wantEqual(t, "good calls", c.getMany(t, 1), 1)
	}
	wantEqual(t, "ejections", plain.metric(t, ejectionsMetric), 0)
}
