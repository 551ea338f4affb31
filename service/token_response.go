package service

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/oauth2"
)

// maxTokenResponseBytes is as much as x/oauth2 reads.
const maxTokenResponseBytes = 1 << 20

// normalizeTokenResponse corrects two habits of providers that x/oauth2 cannot
// read: JSON labelled as text or as a form, and an expires_in that is no integer.
func normalizeTokenResponse(resp *http.Response) error {
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxTokenResponseBytes))
	if err != nil {
		return err
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(body, &members) == nil && members != nil {
		resp.Header.Set("Content-Type", "application/json")
		seconds, _ := strconv.ParseFloat(string(bytes.Trim(members["expires_in"], `"`)), 64) // 0 is no stated lifetime
		members["expires_in"] = strconv.AppendInt(nil, wholeSeconds(seconds), 10)
		body, err = json.Marshal(members)
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return err
}

// wholeSeconds rounds up, so that a short lifetime does not become none.
func wholeSeconds(seconds float64) int64 {
	return int64(min(max(math.Ceil(seconds), -1), math.MaxInt32))
}

// tokenLifetime is at least a second. A token with no stated lifetime is kept
// until a 401 says otherwise.
func tokenLifetime(granted *oauth2.Token) time.Duration {
	if !granted.Expiry.IsZero() {
		return max(time.Until(granted.Expiry), time.Second)
	}
	if seconds, _ := granted.Extra("expires_in").(float64); seconds > 0 { // a fraction in a form, which x/oauth2 skips
		return time.Duration(wholeSeconds(seconds)) * time.Second
	}
	return 10 * 365 * 24 * time.Hour
}
