// Halo exchange between ranks. Enzyme differentiates all of it, the MPI calls included.
#pragma once

#include <mpi.h>

#include "cycle.h"

// A face of an array of blocks, as `rows` x `pieces` runs of `length` doubles. All distances count doubles.
struct Face {
  long rows, row_stride, pieces, piece_stride, length;
};

static __attribute__((noinline)) void swap_messages(double* outgoing, double* incoming, int count, int rank) {
  MPI_Request receive, send;
  MPI_Irecv(incoming, count, MPI_DOUBLE, rank, 0, MPI_COMM_WORLD, &receive);
  MPI_Isend(outgoing, count, MPI_DOUBLE, rank, 0, MPI_COMM_WORLD, &send);
  MPI_Wait(&receive, MPI_STATUS_IGNORE);
  MPI_Wait(&send, MPI_STATUS_IGNORE);
}

// Sends the face at `source` to `rank`, and adds that rank's face to the one at `target` or replaces it.
template <bool Add>
INLINE void swap_faces(const Fields* fields, int rank, Face face, const double* source, double* target) {
  double *outgoing = fields->scratch.outgoing, *incoming = fields->scratch.incoming;
  for (long row = 0; row < face.rows; ++row)
    for (long piece = 0; piece < face.pieces; ++piece)
      for (long i = 0; i < face.length; ++i)
        outgoing[(row * face.pieces + piece) * face.length + i] =
            source[row * face.row_stride + piece * face.piece_stride + i];
  swap_messages(outgoing, incoming, static_cast<int>(face.rows * face.pieces * face.length), rank);
  for (long row = 0; row < face.rows; ++row)
    for (long piece = 0; piece < face.pieces; ++piece)
      for (long i = 0; i < face.length; ++i) {
        double& value = target[row * face.row_stride + piece * face.piece_stride + i];
        const double received = incoming[(row * face.pieces + piece) * face.length + i];
        value = Add ? value + received : received;
      }
}

// A rank's last zone in a row need not be in the last lane, nor in the last block.
INLINE long last_zone_offset(Layout at, long block_length) {
  return at.column_of_zone(at.size - 1) * block_length + at.lane_of_zone(at.size - 1);
}

static __attribute__((noinline)) void sum_forces_across(const Domain* domain, const Fields* fields, int axis, int side,
                                                        int rank) {
  constexpr long kBlock = 3 * kLanes;
  const Layout at = domain->layout;
  const long nodes = at.size + 1, row = at.node(0, 1, 0) * kBlock, plane = nodes * row;
  double* face = reinterpret_cast<double*>(fields->scratch.force);
  if (axis == 0) {
    face += side * (last_zone_offset(at, kBlock) + kBlock);
    swap_faces<true>(fields, rank, {nodes * nodes, row, 3, kLanes, 1}, face, face);
  } else {
    face += side * at.size * (axis == 1 ? row : plane);
    swap_faces<true>(fields, rank, {nodes, axis == 1 ? plane : row, 1, 0, row}, face, face);
  }
}

static __attribute__((noinline)) void copy_slopes_across(const Domain* domain, const Fields* fields, int axis, int side,
                                                         int rank) {
  const Layout at = domain->layout;
  const long row = at.columns * kLanes, plane = at.size * row, outward = 2 * side - 1;
  if (axis == 0) {
    double* face = reinterpret_cast<double*>(fields->scratch.slope_xi + 1) + side * last_zone_offset(at, kLanes);
    swap_faces<false>(fields, rank, {at.size * at.size, row + 2 * kLanes, 1, 0, 1}, face, face + outward * kLanes);
  } else if (axis == 1) {
    double* face = reinterpret_cast<double*>(fields->scratch.slope_eta + at.slope_eta(0, side * (at.size - 1), 0));
    swap_faces<false>(fields, rank, {at.size, plane + 2 * row, 1, 0, row}, face, face + outward * row);
  } else {
    double* face = reinterpret_cast<double*>(fields->scratch.slope_zeta + at.slope_zeta(0, 0, side * (at.size - 1)));
    swap_faces<false>(fields, rank, {1, 0, 1, 0, plane}, face, face + outward * plane);
  }
}

// Even ranks start with their high side and odd ranks with their low side, so that pairs meet without queueing.
template <void (*Exchange)(const Domain*, const Fields*, int axis, int side, int rank)>
INLINE void with_each_neighbour(const Domain* domain, const Fields* fields) {
  for (int turn = 0; turn < 6; ++turn) {
    const int axis = turn / 2, side = (domain->place[axis] + turn + 1) % 2;
    const int rank = domain->neighbour[axis][side];
    if (rank != kNoNeighbour) Exchange(domain, fields, axis, side, rank);
  }
}

// Summing one axis after another carries edges and corners along, and leaves all the ranks that share a node with
// the same bits. Their copies of its velocity and position therefore agree without a further exchange.
INLINE void exchange_forces(const Domain* domain, const Fields* fields) {
  with_each_neighbour<sum_forces_across>(domain, fields);
}

INLINE void exchange_slopes(const Domain* domain, const Fields* fields) {
  with_each_neighbour<copy_slopes_across>(domain, fields);
}
