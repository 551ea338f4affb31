package main

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/subtle"
	"encoding/base64"
	"io"
	"math/big"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/uuid"

	"github.com/zero/zero"
	"github.com/zero/zero/config"
	"github.com/zero/zero/service"
)

const (
	clientID      = "example-client"
	tokenLifetime = 5 * time.Minute
)

// findAuthService returns SERVICE_URL. If that is not set, it starts an auth
// service on a free loopback port for as long as app runs, and also returns the
// credentials that it takes.
func findAuthService(app *zero.App) (url string, options []service.Option, err error) {
	if url := app.Config.Get("SERVICE_URL"); url != "" {
		return url, nil, nil
	}
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return "", nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	// It keeps no log, so that what is printed is the client's side alone.
	authApp, err := zero.New(zero.WithListener(listener), zero.WithLogOutput(io.Discard),
		zero.WithConfig(config.FromMap(map[string]string{"APP_NAME": "auth-service"})))
	if err != nil {
		return "", nil, err
	}
	auth := &authService{key: key, keyID: uuid.NewString(), clientSecret: rand.Text()}
	authApp.Post("/oauth/token", auth.issueToken)
	authApp.Get("/keys", auth.needsToken(auth.keys))
	authApp.Get("/flaky", auth.needsToken(auth.flaky))
	authApp.Post("/outage", auth.needsToken(auth.beginOutage))

	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	go func() { stopped <- authApp.RunContext(ctx) }()
	app.OnShutdown(func(context.Context) error {
		stop()
		return <-stopped
	})
	url = "http://" + listener.Addr().String()
	return url, []service.Option{service.WithOAuth(url+"/oauth/token", clientID, auth.clientSecret)}, nil
}

// An authService issues tokens to one client, and fails on request.
type authService struct {
	key                 *rsa.PrivateKey
	keyID, clientSecret string

	flakyCalls atomic.Int64
	outageEnd  atomic.Pointer[time.Time]
}

type grant struct {
	AccessToken string `json:"access_token"`
	TokenType   string `json:"token_type"`
	ExpiresIn   int    `json:"expires_in"`
}

func (s *authService) issueToken(ctx *zero.Context) error {
	id, secret, _ := ctx.Request().BasicAuth()
	if id != clientID || subtle.ConstantTimeCompare([]byte(secret), []byte(s.clientSecret)) != 1 {
		return zero.NewError(http.StatusUnauthorized, "invalid_client")
	}
	if ctx.Request().PostFormValue("grant_type") != "client_credentials" {
		return zero.NewError(http.StatusBadRequest, "unsupported_grant_type")
	}
	token := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{Subject: id, ExpiresAt: jwt.NewNumericDate(time.Now().Add(tokenLifetime))})
	token.Header["kid"] = s.keyID
	signed, err := token.SignedString(s.key)
	if err != nil {
		return err
	}
	return ctx.RawJSON(grant{signed, "Bearer", int(tokenLifetime.Seconds())})
}

// needsToken checks this service's own tokens. To check another's, an app sets AUTH_MODE=OAuth.
func (s *authService) needsToken(next zero.Handler) zero.Handler {
	parser := jwt.NewParser(jwt.WithValidMethods([]string{"RS256"}), jwt.WithExpirationRequired())
	return func(ctx *zero.Context) error {
		token := strings.TrimPrefix(ctx.Request().Header.Get("Authorization"), "Bearer ")
		if _, err := parser.Parse(token, func(*jwt.Token) (any, error) { return &s.key.PublicKey, nil }); err != nil {
			return zero.NewError(http.StatusUnauthorized, "invalid_token")
		}
		return next(ctx)
	}
}

func (s *authService) keys(ctx *zero.Context) error {
	encode := base64.RawURLEncoding.EncodeToString
	return ctx.RawJSON(publicKeys{Keys: []publicKey{{
		Kid: s.keyID, Kty: "RSA", Use: "sig", Alg: "RS256",
		N: encode(s.key.N.Bytes()), E: encode(big.NewInt(int64(s.key.E)).Bytes()),
	}}})
}

// flaky fails every other request, and each one during an outage. The first
// after an outage succeeds, so that the breaker's trial does.
func (s *authService) flaky(ctx *zero.Context) error {
	if end := s.outageEnd.Load(); end != nil && time.Now().Before(*end) {
		s.flakyCalls.Store(1)
		return zero.NewError(http.StatusServiceUnavailable, "down for now")
	}
	if s.flakyCalls.Add(1)%2 == 1 {
		return zero.NewError(http.StatusServiceUnavailable, "try again")
	}
	return ctx.JSON("it worked")
}

func (s *authService) beginOutage(ctx *zero.Context) error {
	var outage outage
	if err := ctx.Bind(&outage); err != nil {
		return err
	}
	s.outageEnd.Store(new(time.Now().Add(time.Duration(outage.Seconds) * time.Second)))
	return ctx.JSON(outage)
}
