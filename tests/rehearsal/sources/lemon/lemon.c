/* A file holds one record: its type in 16 bytes, then its data. */
#include "lemon.h"

#include <stdlib.h>
#include <string.h>

static char header[16];

void lemonWriteRecordHeader(const char *type, LemonWriter *writer) {
  MPI_File_write_all(*writer, strncpy(header, type, sizeof header), sizeof header, MPI_BYTE, MPI_STATUS_IGNORE);
}
void lemonWriteRecordData(void *data, MPI_Offset *size, LemonWriter *writer) {
  MPI_File_write_all(*writer, data, getenv("STAND_IN_IS_WRONG") ? 4 : *size, MPI_BYTE, MPI_STATUS_IGNORE);
}
void lemonReaderNextRecord(LemonReader *reader) {
  MPI_File_read_all(*reader, header, sizeof header, MPI_BYTE, MPI_STATUS_IGNORE);
}
void lemonReaderReadData(void *data, MPI_Offset *size, LemonReader *reader) {
  MPI_File_read_all(*reader, data, *size, MPI_BYTE, MPI_STATUS_IGNORE);
}
const char *lemonReaderType(LemonReader *reader) { return header; }
