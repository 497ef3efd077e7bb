/* What a derivative checks of MPI's messages while it runs. Each check takes its complaint last.

   This file cannot include mpi.h, since it serves every MPI. A handle is a pointer in one and an int in another, and
   is passed in one register in both. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef intptr_t Handle;
int MPI_Type_get_name(Handle type, char *name, int *length);
int MPI_Type_get_envelope(Handle type, int *integers, int *addresses, int *types, int *combiner);
int MPI_Type_get_contents(Handle type, int most_integers, int most_addresses, int most_types, int *integers,
                          intptr_t *addresses, Handle *types);
int MPI_Type_free(Handle *type);
int MPI_Initialized(int *answer);
int MPI_Op_create(void (*combine)(void *, void *, int *, Handle *), int commutes, void **operation);

void archstack_stop(const char *message);

/* MPI_IN_PLACE is 1 in Open MPI, and -1 in MPICH. */
void archstack_require_buffer(intptr_t buffer, const char *message) {
  if (buffer == 1 || buffer == -1) archstack_stop(message);
}

/* MPI's special ranks and tags are all negative. The shim leaves a message to nobody empty. */
void archstack_require_known_peer(int count, int peer, int tag, const char *message) {
  if (count > 0 && (peer < 0 || tag < 0)) archstack_stop(message);
}

void archstack_require_real_type(Handle type, const char *message) {
  char name[256];
  int length;
  MPI_Type_get_name(type, name, &length);
  if (strncmp(name, "MPI_", 4) || strstr(name, "BYTE") || strstr(name, "CHAR") || strstr(name, "PACKED"))
    archstack_stop(message);
}

static int is_predefined(Handle type) {
  int integers, addresses, types, combiner;
  MPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner);
  return types == 0;
}

/* Only MPI_Type_contiguous and MPI_Type_dup describe a type by one other and at most one number. */
void archstack_require_contiguous(Handle type, const char *message) {
  int integers, addresses, types, combiner, count;
  Handle inner = 0;
  MPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner);
  if (types == 0) return;
  if (types > 1 || integers > 1 || addresses > 0) archstack_stop(message);
  MPI_Type_get_contents(type, integers, 0, 1, &count, NULL, &inner);
  archstack_require_contiguous(inner, message);
  if (!is_predefined(inner)) MPI_Type_free(&inner);
}

static void add_doubles(void *terms, void *sums, int *count, Handle *type) {
  for (int i = 0; i < *count; i++) ((double *)sums)[i] += ((double *)terms)[i];
}

static void add_floats(void *terms, void *sums, int *count, Handle *type) {
  for (int i = 0; i < *count; i++) ((float *)sums)[i] += ((float *)terms)[i];
}

/* Stands for MPI_SUM, whose value differs between MPIs. */
void *archstack_sum_of_reals(int size) {
  static void *operations[2];
  void **operation = &operations[size == sizeof(double)];
  int is_running;
  MPI_Initialized(&is_running);
  if (is_running && !*operation) MPI_Op_create(size == sizeof(double) ? add_doubles : add_floats, 1, operation);
  return *operation;
}

/* The messages that have begun and not ended, oldest first. The reverse pass begins each where the forward pass ended
   it, so two that MPI tells apart only by their order must end in that order. */
struct Message {
  intptr_t request;
  int direction, peer, tag;
  Handle communicator;
  const char *complaint;
};
static _Thread_local struct Message *open_messages;
static _Thread_local size_t open_count, open_room;

static void require_oldest(const struct Message *message, size_t older) {
  for (size_t i = 0; i < older; i++) {
    const struct Message *other = &open_messages[i];
    if (other->direction == message->direction && other->peer == message->peer && other->tag == message->tag &&
        other->communicator == message->communicator)
      archstack_stop(message->complaint);
  }
}

static void forget(size_t place) {
  open_count--;
  memmove(&open_messages[place], &open_messages[place + 1], (open_count - place) * sizeof *open_messages);
}

/* A message with no request ends at once. */
void archstack_note_message(intptr_t request, int direction, int count, int peer, int tag, Handle communicator,
                            const char *complaint) {
  const struct Message message = {request, direction, peer, tag, communicator, complaint};
  if (count == 0) return;
  if (!request) {
    require_oldest(&message, open_count);
    return;
  }
  /* The earlier request at this address was copied elsewhere, and cannot be followed. */
  for (size_t i = 0; i < open_count; i++)
    if (open_messages[i].request == request) forget(i);
  if (open_count == open_room) {
    open_room = 2 * open_room + 16;
    open_messages = realloc(open_messages, open_room * sizeof message);
    if (!open_messages) archstack_stop("There is no memory left for the derivative.");
  }
  open_messages[open_count++] = message;
}

void archstack_note_wait(intptr_t request) {
  for (size_t i = 0; i < open_count; i++)
    if (open_messages[i].request == request) {
      require_oldest(&open_messages[i], i);
      forget(i);
      return;
    }
}
