package sqldb

import (
	"database/sql"
	"errors"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/sqldriver"
)

// A group is what the databases of one app share: the histogram, the error rule
// and the migrate command.
type group struct {
	*prometheus.HistogramVec
	databases  []*DB
	hasCommand bool
}

// groupOf finds the app's group in its registry, so that no global holds an App.
func groupOf(app *zero.App) (*group, error) {
	g := &group{HistogramVec: prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "app_sql_response",
		Help:    "Seconds from the start of a SQL statement to the end of its result.",
		Buckets: []float64{.00025, .001, .0025, .005, .01, .025, .05, .1, .25, 1, 5, 30},
	}, []string{"database", "operation", "status"})}
	err := app.Metrics.Register(g)
	if taken, ok := errors.AsType[prometheus.AlreadyRegisteredError](err); ok {
		if existing, ok := taken.ExistingCollector.(*group); ok {
			return existing, nil
		}
	}
	if err != nil {
		return nil, err
	}
	app.MapError(mapError)
	return g, nil
}

func mapError(err error) *zero.Error {
	failure, isFailure := errors.AsType[*sqldriver.Error](err)
	switch {
	case errors.Is(err, ErrCommitUnknown):
		return zero.NewError(http.StatusServiceUnavailable, "the change may or may not have been saved")
	case isFailure && failure.Unreachable():
		return zero.NewError(http.StatusServiceUnavailable, "")
	case errors.Is(err, ErrConflict):
		return zero.NewError(http.StatusConflict, "")
	case errors.Is(err, sql.ErrNoRows):
		return zero.NewError(http.StatusNotFound, "")
	}
	return nil
}
