package service

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.uber.org/zap"
)

// maxTypoDistance is how far a key may lie from a real one and still be taken for a typo.
const maxTypoDistance = 3

// WarnOfStrayKeys logs each SERVICE_* variable of the host's Config that looks meant
// for a client but is none of its settings, with the nearest one that is. Call
// it when every service has been added.
func (r *Registry) WarnOfStrayKeys() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.host.Config == nil || len(r.keys) == 0 {
		return
	}
	for _, key := range r.host.Config.Keys() {
		if !strings.HasPrefix(key, "SERVICE_") || slices.Contains(r.keys, key) {
			continue
		}
		nearest := slices.MinFunc(r.keys, func(a, b string) int {
			return levenshtein.ComputeDistance(key, a) - levenshtein.ComputeDistance(key, b)
		})
		owned, isURL := false, false
		for name := range *r.clients.Load() {
			setting, ok := strings.CutPrefix(key, keyPrefix(name))
			owned, isURL = owned || ok, isURL || setting == "URL"
		}
		if !isURL && (owned || levenshtein.ComputeDistance(key, nearest) <= maxTypoDistance) {
			r.host.log().Warn(key+" is not a setting and is ignored", zap.String("nearest", nearest))
		}
	}
}
