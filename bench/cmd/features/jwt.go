package main

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"fmt"
	"net/http"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/zero/zero/bench/internal/payload"
)

const (
	audience = "bench"
	keyID    = "bench-key"
	// manyTokens is four times what zero remembers, so that nearly every signature is checked.
	manyTokens = 16_384
)

// An issuer keeps the tokens that it has signed, since signing is slow.
type issuer struct {
	key    *rsa.PrivateKey
	signed []string
}

func newIssuer() (*issuer, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	return &issuer{key: key}, err
}

func (i *issuer) keys() payload.KeySet {
	modulus := base64.RawURLEncoding.EncodeToString(i.key.N.Bytes())
	return payload.KeySet{Keys: []payload.Key{{Type: "RSA", ID: keyID, Use: "sig", Algorithm: "RS256", Modulus: modulus, Exponent: "AQAB"}}}
}

// credentials returns count different values for Authorization.
func (i *issuer) credentials(count int) ([]string, error) {
	for n := len(i.signed); n < count; n++ {
		token := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.MapClaims{
			"sub": fmt.Sprint("user-", n), "aud": audience, "role": "reader", "exp": time.Now().Add(24 * time.Hour).Unix(),
		})
		token.Header["kid"] = keyID
		signed, err := token.SignedString(i.key)
		if err != nil {
			return nil, err
		}
		i.signed = append(i.signed, "Bearer "+signed)
	}
	return i.signed[:count], nil
}

// measureTokens sends the tokens to both sides, so that only the check differs.
func measureTokens(count int) func(context.Context, *trial) ([]reading, error) {
	return func(ctx context.Context, t *trial) ([]reading, error) {
		credentials, err := t.issuer.credentials(count)
		if err != nil {
			return nil, err
		}
		sendFor := func(d time.Duration) (float64, error) {
			end := time.Now().Add(d)
			return t.send(ctx, headerLoad{"Authorization",
				func(n int) string { return credentials[n%count] },
				func(int) bool { return time.Now().Before(end) }})
		}
		if _, err := sendFor(time.Second); err != nil {
			return nil, fmt.Errorf("warming up: %w", err)
		}
		readings, err := t.throughput(ctx, func() (float64, error) { return sendFor(t.duration) })
		if err != nil {
			return nil, err
		}
		_, peak, err := t.app.Resident()
		if err != nil {
			return nil, err
		}
		return append(readings, peakMemory(peak)), t.expectRefusal(http.StatusUnauthorized, "Authorization", credentials[0]+"AAAA")
	}
}
