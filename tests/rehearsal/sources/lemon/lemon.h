#include <mpi.h>

typedef MPI_File LemonWriter, LemonReader;
#define lemonCreateWriter(file, communicator) (file)
#define lemonCreateReader(file, communicator) (file)
#define lemonCreateHeader(begins, ends, type, size) (type)
#define lemonWriterCloseRecord(writer)
#define lemonDestroyWriter(writer)
#define lemonDestroyReader(reader)
void lemonWriteRecordHeader(const char *type, LemonWriter *writer);
void lemonWriteRecordData(void *data, MPI_Offset *size, LemonWriter *writer);
void lemonReaderNextRecord(LemonReader *reader);
void lemonReaderReadData(void *data, MPI_Offset *size, LemonReader *reader);
const char *lemonReaderType(LemonReader *reader);
