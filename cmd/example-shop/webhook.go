package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"

	"github.com/zero/zero"
)

// markDelivered is called by the shipping service, which has no token but signs the body.
func (s *shop) markDelivered(ctx *zero.Context) error {
	body, err := ctx.Body()
	if err != nil {
		return err
	}
	if !hmac.Equal([]byte(ctx.Request().Header.Get("X-Signature")), []byte(sign(s.webhookSecret, body))) {
		return zero.NewError(http.StatusUnauthorized, "the signature is wrong")
	}
	var event struct{ Order string }
	if err := ctx.Bind(&event); err != nil {
		return err
	}
	// The event can come before ship has recorded its own call.
	if _, err := s.db.ExecContext(ctx, "update orders set status = 'delivered' where id = $1 and status in ('paid', 'shipped')", event.Order); err != nil {
		return err
	}
	return ctx.JSON("received")
}

func sign(secret string, body []byte) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	return hex.EncodeToString(mac.Sum(nil))
}
