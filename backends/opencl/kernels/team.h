// Combining what the members of a team have found, in a tree. Without teams it does nothing.

#ifdef IN_TEAMS
#define TEAM_MEMORY(Type, name) local Type name[MAX_GROUP]

// Leaves in every member's `v` the combination of all of them.
#define FOLD_TEAM(memory, combine, v)                                         \
    do {                                                                      \
        int own = get_local_id(0);                                            \
        memory[own] = v;                                                      \
        barrier(CLK_LOCAL_MEM_FENCE);                                         \
        for (int gap = team / 2; gap; gap /= 2) {                             \
            if (member < gap) memory[own] = v = combine(v, memory[own + gap]); \
            barrier(CLK_LOCAL_MEM_FENCE);                                     \
        }                                                                     \
        v = memory[own - member];                                             \
        barrier(CLK_LOCAL_MEM_FENCE);                                         \
    } while (0)
#else
#define TEAM_MEMORY(Type, name)
#define FOLD_TEAM(memory, combine, v)
#endif
