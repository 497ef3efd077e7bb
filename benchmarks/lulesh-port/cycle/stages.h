// The four stages of a cycle, each as loops of block kernels over a slab of planes.
// They copy what they need from the Domain and Fields first: Enzyme would tape a load inside the loops on every pass.
#pragma once

#include "cycle.h"
#include "kernels.h"

#define STAGE static __attribute__((noinline)) void

// A plane of nodes is cleared by the first plane of zones to reach it, just before use, so that it stays in cache.
STAGE force_plane(const Domain* domain, const Fields* fields, long k, bool lower_is_new, bool upper_is_new) {
  const Layout at = domain->layout;
  const StepConstants* step = domain->step;
  const NodeBlock* nodes = fields->before.nodes;
  const ZoneBlock* zones = fields->before.zones;
  VectorLanes* force = fields->scratch.force;
  const long row = at.node(0, 1, 0), plane = at.node(0, 0, 1);
  for (long n = (lower_is_new ? k : k + 1) * plane; n < (upper_is_new ? k + 2 : k + 1) * plane; ++n)
    ClearForces::run(force + n);

  for (long j = 0; j < at.size; ++j)
    for (long column = 0; column < at.columns; ++column) {
      const long n = at.node(column, j, k);
      AddZoneForces::run(step, zones + at.zone(column, j, k), nodes + n, nodes + n + row, nodes + n + plane,
                         nodes + n + plane + row, force + n, force + n + row, force + n + plane,
                         force + n + plane + row);
    }
}

STAGE force_stage(const Domain* domain, const Fields* fields, long begin, long end, long /*thread*/, long phase) {
  const long size = domain->layout.size;
  for (long k = begin; k < end; ++k)
    force_plane(domain, fields, k, phase == 0 && k == begin, phase == 0 || k + 1 < end || k + 1 == size);
}

STAGE motion_stage(const Domain* domain, const Fields* fields, long begin, long end, long /*thread*/, long /*phase*/) {
  const Layout at = domain->layout;
  const StepConstants* step = domain->step;
  const ColumnConstants* columns = domain->columns;
  const LayerConstants *y_layers = domain->y_layers, *z_layers = domain->z_layers;
  const NodeBlock* before = fields->before.nodes;
  NodeBlock* after = fields->after.nodes;
  VectorLanes* force = fields->scratch.force;
  for (long k = begin; k < end; ++k)
    for (long j = 0; j <= at.size; ++j) {
      SumForcesAtSeams::run(force + at.node(0, j, k), force + at.node(at.columns, j, k));
      for (long column = 0; column <= at.columns; ++column) {
        const long n = at.node(column, j, k);
        MoveNodes::run(step, columns + column, y_layers + j, z_layers + k, force + n, before + n, after + n);
      }
    }
}

// Fills the ghosts as if this rank were alone; exchange_slopes then overwrites those that face another rank.
STAGE kinematics_stage(const Domain* domain, const Fields* fields, long begin, long end, long /*thread*/,
                       long /*phase*/) {
  const Layout at = domain->layout;
  const StepConstants* step = domain->step;
  const ColumnConstants* columns = domain->columns;
  RateBlock* rates = domain->rates;
  const NodeBlock* nodes = fields->after.nodes;
  StrainBlock* strain = fields->scratch.strain;
  Lanes *xi = fields->scratch.slope_xi, *eta = fields->scratch.slope_eta, *zeta = fields->scratch.slope_zeta;
  const long row = at.node(0, 1, 0), plane = at.node(0, 0, 1);
  for (long k = begin; k < end; ++k)
    for (long j = 0; j < at.size; ++j) {
      for (long column = 0; column < at.columns; ++column) {
        const long n = at.node(column, j, k), z = at.zone(column, j, k);
        Lanes *own_eta = eta + at.slope_eta(column, j, k), *own_zeta = zeta + at.slope_zeta(column, j, k);
        MeasureZones::run(step, columns + column, nodes + n, nodes + n + row, nodes + n + plane,
                          nodes + n + plane + row, strain + z, xi + at.slope_xi(column, j, k), own_eta, own_zeta,
                          rates + z);
        if (j == 0) MirrorBlock::run(own_eta, eta + at.slope_eta(column, -1, k));
        if (k == 0) MirrorBlock::run(own_zeta, zeta + at.slope_zeta(column, j, -1));
      }
      Lanes *first = xi + at.slope_xi(0, j, k), *last = xi + at.slope_xi(at.columns - 1, j, k);
      FillGhostAbove::run(first, last + 1);
      FillGhostBelow::run(last, first - 1);
      MirrorFirstLane::run(first, first - 1);
    }
}

STAGE energy_stage(const Domain* domain, const Fields* fields, long begin, long end, long thread, long /*phase*/) {
  const Layout at = domain->layout;
  const RateBlock* rates = domain->rates;
  Extremes* extremes = domain->extremes + thread;
  const StrainBlock* strain = fields->scratch.strain;
  const Lanes *xi = fields->scratch.slope_xi, *eta = fields->scratch.slope_eta, *zeta = fields->scratch.slope_zeta;
  const ZoneBlock* before = fields->before.zones;
  ZoneBlock* after = fields->after.zones;
  const long row = at.zone(0, 1, 0), plane = at.zone(0, 0, 1);
  for (long k = begin; k < end; ++k)
    for (long j = 0; j < at.size; ++j)
      for (long column = 0; column < at.columns; ++column) {
        const long z = at.zone(column, j, k);
        const Lanes *own_eta = eta + at.slope_eta(column, j, k), *own_zeta = zeta + at.slope_zeta(column, j, k);
        UpdateEnergy::run(strain + z, xi + at.slope_xi(column - 1, j, k), own_eta - row, own_eta, own_eta + row,
                          own_zeta - plane, own_zeta, own_zeta + plane, before + z, after + z, rates + z, extremes);
      }
}
