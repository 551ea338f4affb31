package service

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"go.uber.org/zap"

	"github.com/zero/zero/internal/certs"
)

// watchTokenFile returns a func that gives the Authorization for the token now in the file.
func watchTokenFile(s *settings, t *telemetry) (func() string, error) {
	file := s.auth.bearerFile
	watcher, err := certs.Watch(func() (string, error) { return readTokenFile(file) }, func(err error) {
		t.log.Warn("the renewed token file does not load; the old token stays in use", zap.Error(err))
	}, file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.label(keyBearerTokenFile), err)
	}
	return watcher.Get, nil
}

func readTokenFile(file string) (authorization string, err error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("the file cannot be read: %w", errors.Unwrap(err)) // without its name, which may be the token by mistake
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(content), "\uFEFF"))
	if !isBearerToken(token) {
		return "", errors.New("the file must hold one token, of printable ASCII without spaces")
	}
	return "Bearer " + token, nil
}

func isBearerToken(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}
