package discovery

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/promotion"
)

// CheckFollows finds the mistakes in how a source's environments follow each other.
func CheckFollows(environments []v1alpha1.Environment) error {
	for _, env := range environments {
		switch {
		case env.Follows == "" && env.Promotion != nil:
			return fmt.Errorf("the environment %s has promotion, and follows no other: set follows, or remove promotion", env.Name)
		case env.Follows != "" && env.Revision != "":
			return fmt.Errorf("the environment %s has both follows and revision: remove one of them", env.Name)
		case env.Promotion != nil && env.Promotion.Soak != nil && env.Promotion.Soak.Duration < 0:
			return fmt.Errorf("the environment %s has a negative promotion.soak: write it like 30m", env.Name)
		}
		if _, err := followedBy(env, environments); err != nil {
			return err
		}
	}
	return nil
}

// followedBy lists the environment that one follows, then the one that that one follows, and so on.
func followedBy(env v1alpha1.Environment, all []v1alpha1.Environment) ([]v1alpha1.Environment, error) {
	var followed []v1alpha1.Environment
	names := []string{env.Name}
	for env.Follows != "" {
		if slices.Contains(names, env.Follows) {
			return nil, fmt.Errorf("the environments follow each other in a cycle, %s → %s: let one of them follow git",
				strings.Join(names, " → "), env.Follows)
		}
		i := slices.IndexFunc(all, func(other v1alpha1.Environment) bool { return other.Name == env.Follows })
		if i < 0 {
			return nil, fmt.Errorf("the environment %s follows %q, which is not in spec.environments: correct the name", env.Name, env.Follows)
		}
		env = all[i]
		followed = append(followed, env)
		names = append(names, env.Name)
	}
	return followed, nil
}

// counterpartKey is the same for one app in all its environments.
type counterpartKey struct {
	repository  *Repository
	environment string
	// One of these is set: its folder, or its name, each without the environment.
	folder, stem string
}

func folderKey(app *App, environment string) counterpartKey {
	parts := segments(app.dir)
	if i := slices.Index(parts, app.Environment); i >= 0 {
		parts[i] = "*"
	}
	return counterpartKey{repository: app.repository, environment: environment, folder: "/" + strings.Join(parts, "/")}
}

func stemKey(app *App, environment string) counterpartKey {
	return counterpartKey{repository: app.repository, environment: environment, stem: promotion.Stem(app.Name, Label(app.Environment))}
}

// linkFollowers names, on each app of an environment that follows, the same app in the nearest environment that has it.
// An app that fails counts too, or its follower would run git unproven meanwhile.
func (f *finder) linkFollowers() {
	byName := map[string]*environment{}
	for _, env := range f.environments {
		if env.Follows != "" {
			byName[env.Name] = env
		}
	}
	if len(byName) == 0 {
		return
	}
	index := map[counterpartKey][]*App{}
	for _, app := range f.Apps {
		for _, key := range []counterpartKey{folderKey(app, app.Environment), stemKey(app, app.Environment)} {
			index[key] = append(index[key], app)
		}
	}

	for _, app := range f.Apps {
		env := byName[app.Environment]
		if env == nil {
			continue
		}
		for _, followed := range env.followed {
			leader := counterpartOf(app, followed.Name, index)
			if leader != nil {
				env.policy(leader.Name).Annotate(app.Application)
				break
			}
		}
	}
}

// counterpartOf goes by folder. The name decides where that finds several apps, or none.
func counterpartOf(app *App, environment string, index map[counterpartKey][]*App) *App {
	sameFolder := index[folderKey(app, environment)]
	sameStem := index[stemKey(app, environment)]
	for _, other := range sameFolder {
		if slices.Contains(sameStem, other) {
			return other
		}
	}
	return cmp.Or(slices.Concat(sameFolder, sameStem)...)
}

func (e *environment) policy(leader string) promotion.Policy {
	given := cmp.Or(e.Promotion, &v1alpha1.Promotion{})
	policy := promotion.Policy{Leader: leader, Manual: given.Manual}
	if given.Soak != nil {
		policy.Soak = given.Soak.Duration
	}
	return policy
}
