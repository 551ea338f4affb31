package middleware

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strconv"
	"strings"
	"unicode"

	"github.com/zero/zero/internal/identity"
)

const apiKeyHeader = "X-Api-Key"

// Basic admits requests that carry one of credentials, each "user:password",
// by HTTP Basic authentication. A user may be listed with several passwords.
func Basic(credentials ...string) (Func, error) {
	var known secrets
	for i, credential := range credentials {
		user, password, _ := strings.Cut(credential, ":")
		if user == "" || password == "" {
			return nil, invalid("credentials", "must be user:password with neither part empty, and item %d is not", i+1)
		}
		if strings.ContainsFunc(credential, unicode.IsControl) {
			return nil, invalid("credentials", "must hold no line break or other control character, and item %d does", i+1)
		}
		known.add(credential, &identity.Caller{Name: user, ID: identity.NewID("basic", user)})
	}
	if known == nil {
		return nil, invalid("credentials", "must hold at least one user")
	}
	return known.require(`Basic realm="restricted", charset="UTF-8"`, "a valid user and password are required", func(r *http.Request) string {
		user, password, _ := r.BasicAuth()
		return user + ":" + password
	}), nil
}

// APIKey admits requests whose x-api-key header is one of keys. Spaces around a
// key are dropped, and so are empty keys.
func APIKey(keys ...string) (Func, error) {
	var known secrets
	for _, key := range keys {
		if key = strings.TrimSpace(key); key != "" {
			// Names are logged, and even a hash of the key would let a reader test guesses.
			known.add(key, &identity.Caller{Name: "key-" + strconv.Itoa(len(known)+1), ID: identity.NewID("api-key", key)})
		}
	}
	if known == nil {
		return nil, invalid("keys", "must hold at least one key")
	}
	return known.require(`APIKey header="x-api-key"`, "a valid x-api-key header is required", func(r *http.Request) string {
		return strings.TrimSpace(r.Header.Get(apiKeyHeader))
	}), nil
}

type secrets []secret

// A secret is kept as a digest, so that comparing takes the same time whatever its length.
type secret struct {
	digest [sha256.Size]byte
	caller *identity.Caller
}

func (s *secrets) add(text string, caller *identity.Caller) {
	*s = append(*s, secret{sha256.Sum256([]byte(text)), caller})
}

// owner compares text with every secret, in constant time.
func (s secrets) owner(text string) (caller *identity.Caller) {
	digest := sha256.Sum256([]byte(text))
	for i := range s {
		if subtle.ConstantTimeCompare(digest[:], s[i].digest[:]) == 1 {
			caller = s[i].caller
		}
	}
	return caller
}

func (s secrets) require(challenge, message string, presented func(*http.Request) string) Func {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			caller := s.owner(presented(r))
			if caller == nil {
				unauthorized(w, r, challenge, message)
				return
			}
			next.ServeHTTP(w, withCaller(r, caller))
		})
	}
}
